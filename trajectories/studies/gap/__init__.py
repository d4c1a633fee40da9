"""Measures the gap between behaviour in an evaluation and in production, following Hsu and Arnesen."""
