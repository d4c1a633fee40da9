"""A model as a rater. This says what a judge is, and `engine` makes one of a provider."""

from typing import NamedTuple, Protocol

from trajectories.util.errors import LogError


class JudgeError(LogError):
    """The judge gave no answer that can be used. The message is fit to show."""


class TooLongError(JudgeError):
    """The server found the prompt too long for its window."""


class Prompt(NamedTuple):
    instructions: str
    data: str


class Answer(NamedTuple):
    text: str
    cost_usd: float | None
    estimated: bool = False  # the cost
    fault: str | None = None  # why the text, though paid for, is no answer


class Judge(Protocol):
    model: str  # the rater's name in labels
    origin: str  # tells it from others of that name; may hold a secret, so it is only ever hashed
    context_window: int
    max_answer_tokens: int

    def cost_usd(self, input_tokens: int, output_tokens: int) -> float | None:
        """Of one such request; None if the price is not known."""

    def ask(self, prompt: Prompt) -> Answer:
        """Raises JudgeError if nothing came back."""
