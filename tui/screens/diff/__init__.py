"""The screen that compares two runs."""
