"""The screen for reviewing the pairs of the gap study."""
