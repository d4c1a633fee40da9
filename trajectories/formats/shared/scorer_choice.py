"""The user's choice among the scorers of Inspect logs. The environment carries it to every thread."""

import os

VARIABLE = "CLINSEC_SCORER"


def chosen_scorer() -> str | None:
    return os.environ.get(VARIABLE) or None
