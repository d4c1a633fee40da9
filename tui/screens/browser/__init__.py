"""The screen that lists many runs."""
