"""The screen that lists places in many runs: search matches, or disagreements between raters."""
