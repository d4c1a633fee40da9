"""Finds the conversations in a file, without mistaking other data for one."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from trajectories.core.codec import loads
from trajectories.core.model import Problem
from trajectories.events import Usage
from trajectories.formats.shared import anthropic_shapes, coerce, openai_shapes, responses_items
from trajectories.formats.shared.jsonl import LineReader
from trajectories.formats.shared.logfile import LogFile, without_padding
from trajectories.formats.shared.score_values import score
from trajectories.formats.shared.session_lines import leading_values
from trajectories.util.formatting import plural

_ROLES = ("system", "developer", "user", "assistant", "tool", "function")
_LISTS = ("messages", "traj", "trajectory", "conversation", "conversations", "history", "chat", "input")
_REQUESTS = ("request", "body", "request_body")
_COLLECTIONS = ("runs", "results", "data", "samples", "trajectories", "conversations", "simulations")
_TRANSCRIPTS = ("messages", "traj", "trajectory", "conversation", "conversations")
_MARKS = (b'"role"', b'"messages"', b'"traj', b'"conversation')
_SNIFFED = 50
SCORES = ("reward", "score", "resolved")
TASKS = ("instance_id", "task_id", "example_id", "problem_id", "task_name", "task")


@dataclass
class Chat:
    messages: list[dict[str, Any]]
    facts: dict[str, Any] = field(default_factory=dict)  # the rest of the wrapper
    response: dict[str, Any] = field(default_factory=dict)  # of a logged request
    alone: bool = False

    def fact(self, *keys: str) -> Any:
        places = self.facts, coerce.mapping(self.facts, "metadata")
        return next((place[key] for place in places for key in keys if place.get(key) is not None), None)

    @property
    def cost(self) -> float | None:
        return coerce.amount(self.fact("cost", "cost_usd", "total_cost", "response_cost")) or None

    @staticmethod
    def usage(record: dict[str, Any]) -> Usage | None:
        is_openai = "prompt_tokens" in record or "input_tokens_details" in record
        return openai_shapes.usage(record) if is_openai else anthropic_shapes.usage(record)

    def is_anthropic(self) -> bool:
        if "choices" in self.response or any(
            m.get("tool_calls") or m.get("role") == "tool" for m in self.messages
        ):
            return False
        blocks = (block for message in self.messages for block in coerce.objects(message.get("content")))
        return (
            any(map(anthropic_shapes.is_distinctive, blocks))
            or bool(self.facts.get("system") or self.facts.get("anthropic_version"))
            or any("input_schema" in tool for tool in coerce.objects(self.facts.get("tools")))
            or any(m.get("type") == "message" and "stop_reason" in m for m in [self.response, *self.messages])
        )


def _is_message(value: Any) -> bool:
    item = coerce.mapping(value)
    if "role" in item:
        has_content = (
            isinstance(item.get("content"), str | list) or item.get("tool_calls") or item.get("function_call")
        )
        return item["role"] in _ROLES and bool(has_content or item.get("tool_call_id"))
    is_item = responses_items.is_call(item) or responses_items.is_output(item)
    return (is_item and "call_id" in item) or (item.get("type") == "reasoning" and "summary" in item)


def _is_conversation(value: Any, *, answered: bool = False) -> bool:
    """Check for a list of messages with an answer. Unanswered prompts are a data set, not a log."""
    if not isinstance(value, list):
        return False
    opening = value[:_SNIFFED]
    return 2 * sum(map(_is_message, opening)) > len(opening) and (
        answered or any(map(responses_items.is_from_model, filter(_is_message, value)))
    )


def _response(wrapper: dict[str, Any]) -> dict[str, Any]:
    for path in (("response",), ("response", "body"), ("response_body",), ("completion",)):
        found = coerce.mapping(wrapper, *path)
        if coerce.objects(found.get("choices") or found.get("output")) or found.get("role") == "assistant":
            return found
    text = coerce.string(wrapper.get("response"))
    return {"role": "assistant", "content": text} if text and "messages" in wrapper else {}


def _chat(value: Any) -> Chat | None:
    if isinstance(value, list):
        return Chat(coerce.objects(value)) if _is_conversation(value) else None
    wrapper = coerce.mapping(value)
    response = _response(wrapper)
    for holder in (wrapper, *(coerce.mapping(wrapper, key) for key in _REQUESTS)):
        lists = {key: holder[key] for key in _LISTS if key in holder}
        if isinstance(holder.get("prompt"), list) and isinstance(holder.get("completion"), list):
            lists["prompt"] = holder["prompt"] + holder["completion"]
        if "output" in response and coerce.string(lists.get("input")):
            lists["input"] = [{"role": "user", "content": lists["input"]}]
        for key, messages in lists.items():
            if _is_conversation(messages, answered=bool(response)):
                facts = {k: v for k, v in (wrapper | holder).items() if k != key and v is not holder}
                return Chat(coerce.objects(messages), facts, response)
    return _crashed_trial(wrapper)


def _crashed_trial(record: dict[str, Any], *, among_runs: bool = False) -> Chat | None:
    """Return a chat for a record that has a score although no model answered.

    Among other runs, the record need not have a list of messages.
    """
    key = next((key for key in (_LISTS if among_runs else _TRANSCRIPTS) if key in record), None)
    messages = (record[key] if key else None) or []
    chat = Chat(coerce.objects(messages), {name: value for name, value in record.items() if name != key})
    is_trial = key is not None or (among_runs and chat.fact(*TASKS) is not None)
    unanswered = isinstance(messages, list) and all("role" in coerce.mapping(message) for message in messages)
    return chat if is_trial and unanswered and score(chat.fact(*SCORES)) is not None else None


def _chats(value: Any, left_out: list[Any]) -> Iterator[Chat]:
    """Yield the chats in one value. Records among them that are not chats are added to `left_out`."""
    if chat := _chat(value):
        chat.alone = True
        yield chat
        return
    outer = coerce.mapping(value)
    model = {"model": outer["model"]} if "model" in outer else {}
    for members in [value, *(outer.get(key) for key in _COLLECTIONS)]:
        if isinstance(members, list) and any(map(_chat, members)):
            for member in members:
                if chat := _chat(member) or _among_runs(member, left_out):
                    chat.facts = model | chat.facts
                    yield chat


def _among_runs(value: Any, left_out: list[Any]) -> Chat | None:
    record = coerce.mapping(value)
    chat = _crashed_trial(record, among_runs=True)
    if chat is None and record.keys() & {*_LISTS, *TASKS, *SCORES}:
        left_out.append(record)
    return chat


def _is_json_lines(log: LogFile) -> bool:
    if log.head.lstrip()[:1] != b"[" and len(log.first_records) > 1:
        return True
    with closing(log.lines()) as lines:
        filled = filter(None, (without_padding(line.data or b"") for line in islice(lines, _SNIFFED)))
        first, second = next(filled, b""), next(filled, b"")
    return first[:1] + first[-1:] in (b"{}", b"[]") and second[:1] in (b"{", b"[")


def first_chats(log: LogFile) -> list[Chat]:
    """Return the file's first chats, which are enough to recognise its format."""
    marked = any(mark in log.head for mark in _MARKS)
    if not marked and (len(log.head) < 2**15 or log.head.lstrip()[:1] not in (b"{", b"[")):
        return []
    if not _is_json_lines(log):
        return list(islice(_chats(log.document, []), _SNIFFED))
    return list(_chats_in_lines(list(leading_values(log, (*_MARKS, b'"call_id"'), _SNIFFED)), []))


def _chats_in_lines(values: list[Any], left_out: list[Any]) -> Iterator[Chat]:
    """Yield the chats of a JSON Lines file, in which each line is a message or a conversation."""
    if _is_conversation(values):
        yield Chat(coerce.objects(values), alone=True)
        return
    found = [list(_chats(value, left_out)) for value in values]
    for value, chats in zip(values, found, strict=True) if any(found) else ():
        for chat in chats or filter(None, [_among_runs(value, left_out)]):
            chat.alone = False
            yield chat


def all_chats(log: LogFile) -> list[Chat]:
    left_out: list[Any] = []
    chats = list(_every_chat(log, left_out))
    if left_out:
        message = f"{plural(len(left_out), 'record')} left out, because no conversation could be read"
        log.problems.append(log.problem(None, message))
    return chats


def _every_chat(log: LogFile, left_out: list[Any]) -> Iterator[Chat]:
    if not _is_json_lines(log):
        return _chats(log.document, left_out)
    # Trying the file as one document, as other formats have, finds faults that it does not have.
    log.problems = [problem for problem in log.problems if problem.line is None]
    reader: LineReader[Any] = LineReader(log, loads)
    items = [item for _, item in reader.unread()]
    log.problems += [item for item in [*items, reader.cut_off] if isinstance(item, Problem)]
    values = [item for item in items if not isinstance(item, Problem)]
    messages = [v for v in values if _is_message(v) or "role" in coerce.mapping(v)]
    return _chats_in_lines(messages if _is_conversation(messages) else values, left_out)
