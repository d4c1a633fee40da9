"""Work out what a shell command does from its text."""
