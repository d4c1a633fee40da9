"""Plumbing that knows nothing of runs: errors, limits, safe text, number formatting, files and the cache."""
