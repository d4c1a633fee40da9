"""Define the interface of a model that rates runs. `engine` implements it with a provider."""

from typing import NamedTuple, Protocol

from trajectories.util.errors import LogError


class JudgeError(LogError):
    """The judge gave no usable answer. The message can be shown to the user."""


class TooLongError(JudgeError):
    """The server found the prompt too long for its window."""


class Prompt(NamedTuple):
    instructions: str
    data: str


class Answer(NamedTuple):
    text: str
    cost_usd: float | None
    estimated: bool = False  # whether the cost is an estimate
    fault: str | None = None  # why the text, though paid for, is no answer


class Judge(Protocol):
    model: str  # the rater's name in labels
    origin: str  # tells apart judges of one name; it may hold a secret, so it is only ever hashed
    context_window: int
    max_answer_tokens: int

    def cost_usd(self, input_tokens: int, output_tokens: int) -> float | None:
        """Return the cost of one request of this size, or None if the price is not known."""

    def ask(self, prompt: Prompt) -> Answer:
        """Send a prompt and return the answer. Raises JudgeError if nothing came back."""
