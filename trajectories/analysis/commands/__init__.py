"""What a shell command does, read from its text."""
