"""Facts about one run: its ending, submission, commands and answer; search and comparison."""
