"""Holds the helpers that several formats use."""
