"""Groups a rollout's items into responses, and gives each its token count."""

import re
from dataclasses import dataclass, field
from typing import Any

from trajectories.events import Event, Message, Notice, Reply, Usage
from trajectories.formats.codex import outputs
from trajectories.formats.codex.rollouts import Line, Rollout
from trajectories.formats.shared import coerce, openai_shapes, responses_items

_INJECTED = re.compile(
    r"\s*(?:# AGENTS\.md instructions|Warning: apply_patch was|<(?:skill|permissions instructions"
    r"|\w+_(?:context|instructions|notification)|turn_aborted|user_shell_command|user_action)>)"
)


@dataclass
class _Response:
    reply: Reply
    lines: list[Line] = field(default_factory=list)
    open: bool = True  # nothing but the model has spoken since it began
    counted: bool = False  # by a count that followed it


class Conversation:
    def __init__(self, rollout: Rollout) -> None:
        self.events: list[tuple[Event, Any]] = []
        self.model: str | None = None
        self.effort: str | None = None
        self.window: int | None = None
        self._responses: list[_Response] = []
        self._latest: _Response | None = None  # of the current request
        self._model_now: str | None = None
        self._total: Any = None
        self._pending_usage: Usage | None = None  # a count that awaits its response
        self._counts: list[Usage] = []
        self._inherited = False
        events = [line.payload for line in rollout.lines if line.kind == "event_msg"]
        self._endings = {responses_items.call_id(e): e for e in events if str(e.get("type")).endswith("_end")}
        self._typed = {coerce.text(e.get("message")) for e in events if e.get("type") == "user_message"}
        if prompt := coerce.text(rollout.meta.get("base_instructions") or rollout.meta.get("instructions")):
            self.events.append((Message(role="system", text=prompt), None))
        first_own = rollout.first_own_line()
        for index, line in enumerate(rollout.lines):
            if index == first_own:
                self._new_request()
            self._inherited = index < first_own
            self._add_line(line)
        self._fill_replies()
        self.model = self.model or self._model_now
        self.inherited_turns = sum(response.reply.inherited for response in self._responses)

    def totals(self) -> Usage | None:
        """Return the run's totals if some request was billed but left no items, as compacting does."""
        given = {id(response.reply.usage) for response in self._responses}
        if all(id(count) in given for count in self._counts):
            return None
        return Usage(
            input_tokens=coerce.count(sum(count.input_tokens or 0 for count in self._counts)),
            output_tokens=coerce.count(sum(count.output_tokens or 0 for count in self._counts)),
        )

    def _add(self, event: Event, line: Line) -> None:
        event.at, event.inherited = line.at, self._inherited
        self.events.append((event, line.record))

    def _new_request(self) -> None:
        self._latest = self._pending_usage = None

    def _add_line(self, line: Line) -> None:
        payload = line.payload
        if line.kind == "response_item":
            self._item(line)
        elif line.kind == "event_msg":
            self._event(line)
        elif line.kind == "turn_context":
            self._model_now = coerce.string(payload.get("model")) or self._model_now
            self.effort = coerce.string(payload.get("effort")) or self.effort
        elif line.kind == "compacted":
            self._new_request()
            self._add(Notice(kind="compaction", text=coerce.text(payload.get("message"))), line)

    def _item(self, line: Line) -> None:
        item, latest = line.payload, self._latest
        if responses_items.is_from_model(item):
            if latest is None or not latest.open or (latest.counted and not responses_items.is_call(item)):
                latest = self._latest = _Response(Reply(usage=self._pending_usage, model=self._model_now))
                self._pending_usage = None
                self._responses.append(latest)
                self._add(latest.reply, line)
                self.model = self.model or (None if self._inherited else self._model_now)
            latest.lines.append(line)
            return
        if responses_items.is_output(item):
            self._add(outputs.result(item, self._endings.get(responses_items.call_id(item), {})), line)
        elif "role" in item:
            text = coerce.text(item.get("content"))
            typed = item["role"] == "user" and (text in self._typed or not _INJECTED.match(text))
            role = "user" if typed else "system" if item["role"] == "system" else "harness"
            self._add(Message(role=role, text=text), line)
            if typed:
                self._latest = None
        else:
            return
        if latest is not None:
            latest.open = False

    def _event(self, line: Line) -> None:
        event, kind = line.payload, line.payload.get("type")
        info = coerce.mapping(event, "info")
        self.window = coerce.count((info or event).get("model_context_window")) or self.window
        if kind == "token_count" and info:
            self._count(info)
        elif kind == "task_started":
            self._new_request()
        elif kind == "turn_aborted":
            self._add(Notice(kind="aborted", text=coerce.text(event.get("reason"))), line)
        elif kind in ("error", "stream_error"):
            text = coerce.text(event.get("message"))
            self._add(Notice(kind="error" if kind == "error" else "retry", text=text), line)
        elif kind == "thread_rolled_back":
            text = f"Requests that the user took back: {coerce.count(event.get('num_turns')) or 1}"
            self._add(Notice(kind="rollback", text=text), line)

    def _count(self, info: dict[str, Any]) -> None:
        last = coerce.mapping(info, "last_token_usage")
        total = info.get("total_token_usage") or last
        moved, self._total = total != self._total, total
        usage = openai_shapes.usage(last) if moved else None
        if usage is None:
            return
        usage.cache_read_tokens = coerce.count(last.get("cached_input_tokens"))
        usage.reasoning_tokens = coerce.count(last.get("reasoning_output_tokens"))
        if not self._inherited:
            self._counts.append(usage)
        latest = self._latest
        # Versions differ in whether the count precedes the items, follows them, or follows their outputs.
        if latest is not None and not latest.counted and (latest.open or latest.reply.usage is None):
            latest.reply.usage, latest.counted = usage, True
        else:
            self._pending_usage = usage

    def _fill_replies(self) -> None:
        responses = iter(self._responses)
        for index, (reply, _) in enumerate(self.events):
            if isinstance(reply, Reply):
                lines = next(responses).lines
                merged = responses_items.reply([line.payload for line in lines])
                reply.text, reply.reasoning, reply.calls = merged.text, merged.reasoning, merged.calls
                self.events[index] = reply, [line.record for line in lines] if lines[1:] else lines[0].record
