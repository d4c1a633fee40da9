"""Translates one thread of an Inspect sample into turns.

The model events are the main source, because a sample's `messages` are only the final state of the
conversation: agents trim it, drop their submit call, and merge other agents' words into it.
"""

from collections import defaultdict, deque
from typing import Any

from trajectories.core.model import describe_call
from trajectories.events import Call, Message, Notice
from trajectories.formats.inspect_ai import shapes
from trajectories.formats.inspect_ai.sample import Record, Sample, output_message
from trajectories.formats.inspect_ai.threads import Thread
from trajectories.formats.shared import coerce
from trajectories.formats.shared.logfile import LogFile
from trajectories.formats.shared.translation import Translation

_BULK = ("input", "call", "tools")  # of a model event; each repeats what earlier turns show


class Conversation:
    def __init__(self, log: LogFile, format: str, sample: Sample, thread: Thread) -> None:
        self._is_main = thread.parent is None
        self.run = Translation(log, format)
        self.model: str | None = None
        self._log, self._format, self._sample = log, format, sample
        self._known: int | None = None  # the length of the latest model call's input
        self._ids: set[str] = set()
        self._texts: set[str] = set()
        self._calls: list[Call] = []
        self._answers: defaultdict[Any, deque[Record]] = defaultdict(deque)  # tool messages, by call id
        self._executions: defaultdict[Any, deque[Record]] = defaultdict(deque)  # tool events, likewise
        self._later: list[tuple[Message | Notice, Record]] = []  # what follows this turn's results
        self._compaction: Notice | None = None
        self._delegated = False
        for item in thread.items:
            if isinstance(item, Thread):
                self._subagent(item)
            else:
                self._event(item)
        # A solver with prompts of its own can leave the conversation untouched.
        if self._is_main and not (
            self.run.turns and all(m.get("source") == "input" for m in sample.messages)
        ):
            self._add_new_messages(sample.messages)
        self._close_turn()

    def _subagent(self, thread: Thread) -> None:
        if thread.has_responses():
            child = Conversation(self._log, self._format, self._sample, thread)
            self.run.add(child.run.as_subagent(thread.call_id, name=thread.name, model=child.model))
            self._delegated = True

    def _event(self, event: Record) -> None:
        kind = event.get("event")
        if kind == "tool":
            self._executions[coerce.string(event.get("id"))].append(event)
        elif kind == "compaction":
            self._compaction = Notice(kind="compaction", at=coerce.unix_time(event.get("timestamp")))
            self._later.append((self._compaction, event))
        elif kind == "model":
            self.model = self.model or coerce.string(event.get("model"))
            if message := output_message(event):
                given = self._sample.input_of(event)
                self._add_new_messages(given)
                self._known = len(given)
                self._reply(self._sample.message(message), event)
            elif error := coerce.string(self._sample.resolved(event.get("error"))):
                self._later.append((Notice(kind="model-error", text=error), _without_bulk(event)))

    def _add_new_messages(self, messages: list[Record]) -> None:
        """Add the messages that are new in a model call's input, or in the final conversation."""
        start, known = 0, self._known
        grew = known is None
        if known is not None:
            start = len(messages)
            while start and messages[start - 1].get("role") != "assistant":
                start -= 1
            if grew := known < len(messages) and messages[known].get("role") == "assistant":
                start = min(start, known + 1)
        elif not self._is_main:
            # A subagent can inherit its parent's turns, which are shown there.
            past = [index for index, m in enumerate(messages) if m.get("role") in ("assistant", "tool")]
            messages = messages[: past[0]] + messages[past[-1] + 1 :] if past else messages
        for record in messages[start:]:
            key = coerce.string(record.get("id"))
            if key not in self._ids:
                self._ids.update([key] if key else [])
                self._message(self._sample.message(record), may_repeat=grew or bool(start and key))

    def _message(self, message: Record, *, may_repeat: bool) -> None:
        role, source = message.get("role"), message.get("source")
        if role == "tool" and self.run.turns:
            self._answers[coerce.string(message.get("tool_call_id"))].append(message)
            return
        text = coerce.text(message.get("content"))
        if role == "assistant":
            unlogged = source != "input" if self.model is None else source == "generate"
            if unlogged and self._is_main and not self._delegated:
                self._reply(message, None)
                return
            # An example, a prefill or another agent's words: context, but no response of this model.
            said, _ = shapes.reply(message)
            text = "\n".join(filter(None, [f"[assistant] {said.text}", *map(describe_call, said.calls)]))
        if self._compaction is not None and coerce.mapping(message, "metadata").get("summary"):
            self._compaction.text = text
        elif may_repeat or text not in self._texts:
            from_user = role == "user" and (source in ("input", "operator") or not self.run.turns)
            speaker = "system" if role == "system" else "user" if from_user else "harness"
            self._later.append((Message(role=speaker, text=text), message))
        self._texts.add(text)

    def _reply(self, message: Record, event: Record | None) -> None:
        self._close_turn()
        reply, results = shapes.reply(message)
        record = message
        if event is not None:
            output = coerce.mapping(event, "output")
            # The raw view shows the message with its attachments in place.
            first, *others = coerce.objects(output["choices"])
            record = _without_bulk(event) | {
                "output": output | {"choices": [first | {"message": message}, *others]}
            }
            reply.usage = shapes.usage(coerce.mapping(output, "usage"))
            reply.stop_reason = shapes.stop_reason(output)
            reply.model = coerce.string(output.get("model")) or reply.model
            reply.at = coerce.unix_time(event.get("completed") or event.get("timestamp"))
            reply.duration_s = coerce.amount(event.get("working_time", output.get("time")))
            renamed = event.get("agent_tool_call_ids")
            if isinstance(renamed, list):
                for call, name in zip(reply.calls[len(results) :], renamed, strict=False):
                    call.id = coerce.string(name) or call.id
        if key := coerce.string(message.get("id")):
            self._ids.add(key)
        self.run.add(reply, record)
        for result in results:
            self.run.add(result, record)
        self._calls, self._delegated, self._compaction = reply.calls[len(results) :], False, None

    def _close_turn(self) -> None:
        for call in self._calls:
            answers, executions = self._answers[call.id or None], self._executions[call.id or None]
            message = answers.popleft() if answers else {}
            event = executions.popleft() if executions else {}
            if not message:
                event = self._sample.resolved({key: event[key] for key in event if key != "events"})
            if result := shapes.result(call.id, message, event):
                self.run.add(result, message or event)
        for item, record in self._later:
            self.run.add(item, record)
        self._calls, self._later = [], []
        self._answers.clear()
        self._executions.clear()


def _without_bulk(event: Record) -> Record:
    return {key: value for key, value in event.items() if key not in _BULK}
