"""Translates the lines of one Claude Code agent into events."""

from typing import Any

from trajectories.events import Event, Message, Notice, Reply
from trajectories.formats.claude_code import user_lines
from trajectories.formats.shared import anthropic_shapes, coerce

Record = dict[str, Any]


def session_of(record: Record) -> str | None:
    return coerce.string(record.get("sessionId") or record.get("session_id"))


class Thread:
    def __init__(self, records: list[Record], session: str | None = None) -> None:
        """Read the records. Those of any session other than `session` were copied when it was resumed."""
        self.events: list[tuple[Event, Any]] = []
        self.replies: dict[str, Reply] = {}  # by the response's id
        self.call_of_agent: dict[str, str] = {}
        self.results: list[Record] = []  # a stream's closing lines
        self.ended = False
        self.model: str | None = None
        self.forked_from: str | None = None
        self._session = session
        self._inherited = False
        self._compaction: Notice | None = None
        self._lines_of: dict[str, list[Record]] = {}
        self._seen: dict[str, Any] = {}
        for record in records:
            if not self._is_repeat(record):
                self._add_record(record)
        self.inherited_turns = sum(reply.inherited for reply in self.replies.values())
        self._join_responses()

    @property
    def prompt(self) -> str | None:
        return next((e.text for e, _ in self.events if isinstance(e, Message) and e.role == "user"), None)

    def _is_repeat(self, record: Record) -> bool:
        """Check whether a line was seen before, since resuming and compacting can write it again."""
        uuid, message = coerce.string(record.get("uuid")), record.get("message")
        if uuid is None or (uuid in self._seen and self._seen[uuid] == message):
            return uuid is not None
        self._seen[uuid] = message
        return False

    def _add(self, event: Event, record: Record, raw: Any = None) -> None:
        event.at, event.inherited = coerce.unix_time(record.get("timestamp")), self._inherited
        self.events.append((event, raw or record))

    def _add_record(self, record: Record) -> None:
        kind = record.get("type")
        origin = coerce.string(coerce.mapping(record, "forkedFrom").get("sessionId")) or session_of(record)
        self._inherited = bool(self._session and origin and origin != self._session)
        if kind in ("assistant", "user"):
            self.ended = False
            self.forked_from = origin if self._inherited else self.forked_from
            (self._assistant if kind == "assistant" else self._user)(record)
        elif kind == "system":
            self._system(record)
        elif kind == "attachment" and (
            message := user_lines.attachment(coerce.mapping(record, "attachment"))
        ):
            self._add(message, record)
        elif kind == "result":
            self.results.append(record)
            self.ended = True

    def _assistant(self, record: Record) -> None:
        message = coerce.mapping(record, "message")
        if message.get("model") == "<synthetic>":
            kind = "error" if record.get("isApiErrorMessage") or record.get("error") else "client"
            self._add(Notice(kind=kind, text=coerce.text(message.get("content"))), record)
            return
        key = coerce.string(message.get("id") or record.get("requestId")) or f"line-{id(record)}"
        if key not in self.replies:
            self.replies[key], self._lines_of[key], self._compaction = Reply(), [], None
            self._add(self.replies[key], record, key)
        self._lines_of[key].append(record)
        for block in filter(anthropic_shapes.is_result, coerce.objects(message.get("content"))):
            self._add(anthropic_shapes.result(block), record)

    def _user(self, record: Record) -> None:
        for event in user_lines.events(record):
            if isinstance(event, Notice) and self._compaction is not None:
                self._compaction.text, self._compaction = event.text, None
            else:
                self._add(event, record)
        if started := user_lines.started_agent(record):
            self.call_of_agent.setdefault(*started)

    def _system(self, record: Record) -> None:
        subtype = record.get("subtype")
        if subtype == "compact_boundary":
            self._compaction = Notice(kind="compaction")
            self._add(self._compaction, record)
        elif subtype == "init":
            self.model = self.model or coerce.string(record.get("model"))
        elif subtype in ("api_error", "api_retry"):
            self._add(Notice(kind="retry", text="The request failed, and was sent again."), record)
        elif subtype == "local_command":
            self._add(
                Notice(kind="client", text=user_lines.without_markup(coerce.text(record.get("content")))),
                record,
            )

    def _join_responses(self) -> None:
        """Merge the lines of each response. Each block has its own line, which repeats the usage so far."""
        for index, (reply, key) in enumerate(self.events):
            if not isinstance(reply, Reply):
                continue
            lines = self._lines_of[key]
            self.events[index] = reply, lines if len(lines) > 1 else lines[0]
            blocks: dict[str, Record] = {}
            for line in lines:
                message = coerce.mapping(line, "message")
                for block in anthropic_shapes.blocks(message.get("content")):
                    blocks[coerce.string(block.get("id")) or repr(block)] = block
                reply.usage = anthropic_shapes.usage(coerce.mapping(message, "usage")) or reply.usage
                reply.model = coerce.string(message.get("model")) or reply.model
                reply.stop_reason = coerce.string(message.get("stop_reason")) or reply.stop_reason
                # Only the earliest versions have these two.
                reply.duration_s = (coerce.amount(line.get("durationMs")) or 0) / 1000 or None
                if reply.usage is not None:
                    reply.usage.cost_usd = coerce.amount(line.get("costUSD")) or None
            said = anthropic_shapes.reply(list(blocks.values()))
            reply.text, reply.reasoning, reply.calls = said.text, said.reasoning, said.calls
        own = (reply.model for reply in self.replies.values() if reply.model and not reply.inherited)
        self.model = next(own, self.model)
