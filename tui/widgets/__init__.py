"""Widgets and row helpers that several screens, or the command line, share."""
