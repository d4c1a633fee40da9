class EngineError(Exception):
    """A run cannot start or go on. The message names the cause, and can be shown to the user."""


class SpecError(EngineError):
    """The spec asks for something unknown or contradictory. This is wrong usage, and not a failure."""


class StoppedError(EngineError):
    def __str__(self) -> str:
        return "stopped before the run began; nothing was recorded"


class ContextOverflowError(EngineError):
    """The conversation no longer fits the model's window.

    This counts against the agent, and not the harness.
    """
