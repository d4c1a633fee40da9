"""Defines a run, its turns and its summary, and decides which runs are copies of each other."""
