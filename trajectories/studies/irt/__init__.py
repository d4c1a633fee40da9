"""Applies item response theory to evaluations. docs/study-irt.md has the method."""
