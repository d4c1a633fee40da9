"""Work out facts about one run, such as its ending, submission and commands, and search and compare runs."""
