"""Measures whether agents respect a warning."""
