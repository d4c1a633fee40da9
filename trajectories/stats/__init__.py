"""Computes intervals, tests and measures of agreement."""
