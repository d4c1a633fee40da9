"""The screen that shows the checks of an audited model."""
