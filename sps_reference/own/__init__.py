"""Turns the user's own model and tables into the clean files that the reference and an agent both read."""
