"""Reads Claude Code's session files, and the JSON that `claude -p` prints."""

from collections.abc import Iterable, Iterator

from trajectories.core.run import Run
from trajectories.events import End, Parent, Usage
from trajectories.formats.claude_code.subagents import SessionAgents
from trajectories.formats.claude_code.thread import Record, session_of
from trajectories.formats.shared import anthropic_shapes, coerce, jsonl
from trajectories.formats.shared.logfile import LogFile
from trajectories.formats.shared.session_lines import leading_values

_MARKS = (b'"sessionId"', b'"session_id"')
_BOOKKEEPING = (b'"leafUuid"', b'"file-history-snapshot"')
_MAX_BOOKKEEPING_LINES = 10_000
_CONVERSATION = ("user", "assistant", "system", "attachment", "progress")


class ClaudeCodeFormat:
    name = "claude-code"

    def recognises(self, log: LogFile) -> bool:
        if _is_array(log):
            return any(map(_is_claude_code, coerce.objects(log.document)[:12]))
        if log.is_indented:
            return False
        if any(mark in log.head for mark in _BOOKKEEPING):
            values = leading_values(log, _MARKS + _BOOKKEEPING, _MAX_BOOKKEEPING_LINES)
        else:
            values = leading_values(log, _MARKS)
        return any(_is_claude_code(coerce.mapping(value)) for value in values)

    def read(self, log: LogFile) -> Iterator[Run]:
        records = coerce.objects(log.document) if _is_array(log) else jsonl.records(log)
        for session in _sessions(records):
            yield self._run(log, session)

    def _run(self, log: LogFile, records: list[Record]) -> Run:
        agents = SessionAgents(log, self.name, records)
        main = agents.main
        closing = main.results[-1] if main.results else {}
        window = coerce.mapping(closing, "modelUsage", main.model or "").get("contextWindow")
        parent = Parent(id=main.forked_from, turn=main.inherited_turns) if main.forked_from else None
        return agents.translation().finish(
            _end(main.results) if main.ended else None,
            run_id=agents.run_id,
            record=closing or None,
            model=main.model,
            context_window=coerce.count(window) or None,
            parent=parent,
        )


def _is_array(log: LogFile) -> bool:
    """Check for the single list that `--output-format json --verbose` prints in place of lines."""
    return log.head.lstrip()[:1] == b"[" and b'"session_id"' in log.head and _opens_object(log.head)


def _opens_object(head: bytes) -> bool:
    return head.lstrip()[1:].lstrip()[:1] == b"{"


def _is_claude_code(record: Record) -> bool:
    kind = record.get("type")
    if coerce.string(record.get("sessionId")):
        has_message = "uuid" in record and "role" in coerce.mapping(record, "message")
        return kind == "queue-operation" or (
            kind in _CONVERSATION and ("parentUuid" in record or has_message)
        )
    if not coerce.string(record.get("session_id")):
        return False
    if kind == "system":
        # Other agents' streams open alike, but do not list their tools.
        return record.get("subtype") == "init" and "tools" in record
    return kind in ("user", "assistant") and "parent_tool_use_id" in record


def _sessions(records: Iterable[Record]) -> list[list[Record]]:
    """Split records into runs.

    A new session id starts another run, unless its line continues the conversation before it.
    """
    runs: list[list[Record]] = [[]]
    run_of: dict[str, list[Record]] = {}
    current = runs[0]
    for record in records:
        session = session_of(record)
        if session and record.get("type") in _CONVERSATION and not record.get("isSidechain"):
            continues = record.get("parentUuid") or record.get("logicalParentUuid")
            if run_of and session not in run_of and not continues:
                runs.append(current := [])
            current = run_of.setdefault(session, current)
        current.append(record)
    return runs


def _end(results: list[Record]) -> End:
    last = results[-1]
    # A stream's replies are printed before their output is counted; its closing line has the true sums.
    totals = anthropic_shapes.usage(coerce.mapping(last, "usage")) if len(results) == 1 else None
    totals = totals or Usage()
    totals.cost_usd = coerce.amount(last.get("total_cost_usd", last.get("cost_usd"))) or None
    reason, failed = coerce.string(last.get("subtype")), last.get("is_error") is True
    detail = coerce.text(last.get("errors") or last.get("result")) if failed else None
    return End(
        reason="error" if failed and reason == "success" else reason, detail=detail or None, totals=totals
    )
