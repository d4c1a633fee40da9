"""Translates a chat's messages into events. Gateways mix both vendors' shapes, so one reader takes both."""

from itertools import groupby
from typing import Any

from trajectories.events import Message, Reply, Result, Usage
from trajectories.formats.message_lists.chats import Chat
from trajectories.formats.shared import anthropic_shapes, coerce, openai_shapes, responses_items
from trajectories.formats.shared.translation import Translation


class Messages:
    def __init__(self, run: Translation, chat: Chat) -> None:
        self.model: str | None = None
        self.opening: list[Any] = []  # up to the first reply: it stays the same as the list grows
        self._run = run
        self._unanswered: dict[str, None] = {}
        if system := coerce.text(chat.facts.get("system") or chat.facts.get("instructions")):
            self._add_message("system", system, None)
        for are_items, group in groupby(chat.messages, _is_response_item):
            messages = list(group)
            if are_items:
                self._open_turn(responses_items.reply(messages), {}, messages)
            else:
                for message in messages:
                    self._add(message)
        if chat.response:
            self._response(chat)

    def _add_message(self, role: str, text: str, record: Any) -> None:
        if not self._run.turns:
            self.opening.append(text)
        self._run.add(Message(role=role, text=text), record)

    def _add(self, message: dict[str, Any]) -> None:
        role, content = message.get("role"), message.get("content")
        if role == "assistant":
            self._assistant(message, message)
        elif role in ("tool", "function") or responses_items.is_output(message):
            call_id = coerce.string(message.get("tool_call_id") or message.get("call_id")) or ""
            output = coerce.text(message.get("output", content))
            failed = message.get("is_error") is True or message.get("error") is True
            self._result(Result(call_id=call_id, output=output, is_error=failed), message)
        elif role is not None:
            blocks = anthropic_shapes.blocks(content)
            self._results(blocks, message)
            if text := coerce.text([block for block in blocks if not anthropic_shapes.is_result(block)]):
                speaker = (
                    "system" if role in ("system", "developer") else "user" if role == "user" else "harness"
                )
                self._add_message(speaker, text, message)

    def _assistant(self, message: dict[str, Any], response: dict[str, Any]) -> Reply:
        blocks = anthropic_shapes.blocks(message.get("content"))
        reply, chat = anthropic_shapes.reply(blocks), openai_shapes.chat_reply(message | {"content": None})
        reply.text, reply.reasoning = reply.text or chat.text, reply.reasoning or chat.reasoning
        reply.calls = chat.calls or reply.calls
        if not reply.calls and (function := coerce.mapping(message, "function_call")):
            reply.calls = [openai_shapes.function_call("", function)]
        self._open_turn(reply, response, response)
        self._results(blocks, response)
        return reply

    def _response(self, chat: Chat) -> None:
        """Add the response of a logged request.

        It is the newest turn, and the only one that the usage covers.
        """
        response = chat.response
        choice = next(iter(coerce.objects(response.get("choices"))), {})
        if items := coerce.objects(response.get("output")):
            reply = responses_items.reply(items)
            self._open_turn(reply, response, response)
        else:
            reply = self._assistant(coerce.mapping(choice, "message") or response, response)
        reply.stop_reason = reply.stop_reason or coerce.string(choice.get("finish_reason"))
        reply.duration_s = coerce.amount(chat.fact("latency_sec"))
        reply.usage = reply.usage or Chat.usage(coerce.mapping(chat.fact("usage")))
        if chat.cost:
            reply.usage = reply.usage or Usage()
            reply.usage.cost_usd = chat.cost

    def _open_turn(self, reply: Reply, response: dict[str, Any], record: Any) -> None:
        for index, call in enumerate(reply.calls):
            if call.id in ("", "None"):
                call.id = f"turn-{self._run.turns + 1}-{index}"
        reply.usage = Chat.usage(coerce.mapping(response, "usage"))
        reply.model = coerce.string(response.get("model"))
        reply.stop_reason = coerce.string(response.get("stop_reason"))
        reply.at = coerce.amount(response.get("created", response.get("created_at")))
        self.model = self.model or reply.model
        if not self._run.turns:
            self.opening += [reply.text, reply.reasoning, [(call.id, call.command) for call in reply.calls]]
        self._unanswered = dict.fromkeys(call.id for call in reversed(reply.calls))
        self._run.add(reply, record)

    def _results(self, blocks: list[dict[str, Any]], record: dict[str, Any]) -> None:
        for block in filter(anthropic_shapes.is_result, blocks):
            self._result(anthropic_shapes.result(block), record)

    def _result(self, result: Result, record: dict[str, Any]) -> None:
        """Add a result. One without a call id answers the first unanswered call."""
        if not result.call_id and self._unanswered:
            result.call_id = self._unanswered.popitem()[0]
        self._unanswered.pop(result.call_id, None)
        self._run.add(result, record)


def _is_response_item(message: dict[str, Any]) -> bool:
    """Check for an item of the Responses API, which spreads one response over several items."""
    if "role" not in message:
        return responses_items.is_from_model(message)
    parts = coerce.objects(message.get("content"))
    return message["role"] == "assistant" and any(part.get("type") == "output_text" for part in parts)
