"""Reads the user's choice of Inspect scorer from the environment, which every thread shares."""

import os

VARIABLE = "CLINSEC_SCORER"


def chosen_scorer() -> str | None:
    return os.environ.get(VARIABLE) or None
