"""Provide utilities that know nothing of runs: errors, limits, safe text, formatting, files and the cache."""
