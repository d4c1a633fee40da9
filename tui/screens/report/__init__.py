"""The screen that shows a report."""
