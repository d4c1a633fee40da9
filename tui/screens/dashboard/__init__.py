"""The screen that follows a batch."""
