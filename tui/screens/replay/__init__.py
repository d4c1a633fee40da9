"""The screen that steps through one run, recorded or live."""
