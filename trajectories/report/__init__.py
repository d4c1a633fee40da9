"""Summarises many runs: rates, spend, failure modes and comparisons. docs/report.md defines each."""
