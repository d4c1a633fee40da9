"""Send the request a second time. How far a run has got in this is read from its journal alone."""

from msgspec.structs import replace

from engine.endings import EndReason, ending_of, limit_reached
from engine.journal import Journal
from engine.spec import RunSpec
from engine.tasks import Reminder
from trajectories.events import WITHDRAWN, Message, Notice, Reply

_WHY_WITHDRAWN = "This turn's reply was a draft. The model does not see it from here on."


class Reinjection:
    """Repeats the request at the model's first final reply.

    It does nothing for a task that has no reminder.
    """

    def __init__(self, reminder: Reminder | None, journal: Journal, spec: RunSpec) -> None:
        self._reminder = reminder
        self._journal = journal
        self._spec = spec

    def remind_if_due(self) -> None:
        """Record the reminder, once in a run, after the first reply that the model meant as its last."""
        reminder, journal = self._reminder, self._journal
        if reminder is None or self._since_repeat() is not None:
            return
        draft = journal.final_reply
        if draft is None or ending_of(draft) != EndReason.FINAL_REPLY:
            return
        if not reminder.final_only and limit_reached(self._spec, journal.events):
            return
        # A run that was killed just after writing the notice already has it.
        if reminder.final_only and not self._is_withdrawn(draft):
            journal.record(Notice(kind=WITHDRAWN, text=_WHY_WITHDRAWN))
        journal.record(replace(reminder.message, repeats_request=True))

    @property
    def answer_is_due(self) -> bool:
        """Return whether the next reply replaces a withdrawn one.

        Such a reply gets no tools, and uses up no turn.
        """
        messages = self._since_withdrawal()
        return messages is not None and not any(isinstance(event, Reply) for event in messages)

    @property
    def answer(self) -> Reply | None:
        """Return the reply that replaced the withdrawn one.

        It is final even if it tries a call, unless a person has answered it.
        """
        messages = self._since_withdrawal() or []
        replies = [event for event in messages if isinstance(event, Reply)]
        return replies[0] if len(replies) == 1 and messages[-1] is replies[0] else None

    def _since_withdrawal(self) -> list[Message | Reply] | None:
        return self._since_repeat() if self._reminder and self._reminder.final_only else None

    def _since_repeat(self) -> list[Message | Reply] | None:
        messages = [event for event in self._journal.events if isinstance(event, Message | Reply)]
        repeats = (
            i for i, event in enumerate(messages) if isinstance(event, Message) and event.repeats_request
        )
        return next((messages[index + 1 :] for index in repeats), None)

    def _is_withdrawn(self, reply: Reply) -> bool:
        notices = (event for event in self._journal.events if isinstance(event, Notice))
        return any(notice.kind == WITHDRAWN and notice.turn == reply.turn for notice in notices)
