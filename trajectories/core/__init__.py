"""A run, its turns and its summary, and what makes two runs the same."""
