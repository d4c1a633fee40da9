"""Measures the four components of the score. Each module has `measure(subject) -> Measurement`."""
