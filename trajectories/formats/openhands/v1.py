"""Translates the V1 events that the OpenHands SDK writes."""

from trajectories.events import Call, Intervention, Message, Notice, Reply, Result, Usage
from trajectories.formats.openhands import metrics
from trajectories.formats.openhands.shapes import NAME, Record, elapsed, time_of
from trajectories.formats.openhands.v0 import set_exit_code
from trajectories.formats.shared import coerce, openai_shapes
from trajectories.formats.shared.calls import tool_call
from trajectories.formats.shared.logfile import LogFile
from trajectories.formats.shared.translation import Translation

_FINAL_STATES = ("finished", "error", "stuck")


class Events:
    def __init__(self, log: LogFile, usage_by_response: dict[str, Usage]) -> None:
        self.run = Translation(log, NAME)
        self.model: str | None = None
        self.status: str | None = None
        self.metrics: list[Record] = []
        self._usage_by_response = usage_by_response
        self._meter = metrics.Meter()
        self._metered: Usage | None = None  # the counters move just before the response's events
        self._begun: dict[str, float | None] = {}

    def add_all(self, events: list[Record]) -> None:
        responses = _responses(events)
        for index, event in enumerate(events):
            if index in responses:
                self._actions(responses[index])
            else:
                self._add(event)

    def add_state(self, state: Record) -> None:
        if status := state.get("execution_status") or state.get("agent_status"):
            self.status = status if status in _FINAL_STATES else None
        if roles := metrics.by_role(coerce.mapping(state, "stats")):
            self.metrics = roles
            if roles[0] != self._meter.latest:
                self._metered = self._meter.advance(roles[0])
            self.model = self.model or coerce.string(roles[0].get("model_name"))
        self.model = coerce.string(coerce.mapping(state, "agent", "llm").get("model")) or self.model

    def _add(self, event: Record) -> None:
        match event.get("kind"):
            case "SystemPromptEvent":
                text = coerce.text([event.get(key) or "" for key in ("system_prompt", "dynamic_context")])
                self.run.add(Message(role="system", text=text), event)
            case "MessageEvent":
                self._message(event)
            case "ObservationEvent" | "AgentErrorEvent" | "UserRejectObservation":
                self._result(event)
            case "Condensation":
                self.run.add(Notice(kind="compaction", text=coerce.text(event.get("summary"))), event)
            case "PauseEvent":
                self.run.add(Intervention(kind="pause", at=time_of(event)), event)
            case "ConversationErrorEvent":
                self.status = "error"
                self.run.add(
                    Notice(kind="error", text=coerce.text(event.get("detail") or event.get("code"))), event
                )
            case "ConversationStateUpdateEvent":
                key, value = str(event.get("key")), event.get("value")
                self.add_state(coerce.mapping(value) if key == "full_state" else {key: value})

    def _message(self, event: Record) -> None:
        message = coerce.mapping(event, "llm_message")
        text, at = coerce.text(message.get("content")), time_of(event)
        if event.get("source") == "agent":
            self._open_turn(Reply(text=text, reasoning=_reasoning(message)), event)
            return
        self.status = None
        self.run.add(
            Message(role="user" if event.get("source") == "user" else "harness", text=text, at=at), event
        )
        if added := coerce.text(event.get("extended_content")):
            self.run.add(Message(role="harness", text=added, at=at), event)

    def _actions(self, actions: list[Record]) -> None:
        first = actions[0]
        text = coerce.text([coerce.text(action.get("thought")) for action in actions])
        reply = Reply(text=text, reasoning=_reasoning(first), calls=[_call(action) for action in actions])
        self._begun = dict.fromkeys((call.id for call in reply.calls), time_of(first))
        self._open_turn(reply, first)
        if reply.calls[-1].tool == "finish":
            self.status = "finished"

    def _open_turn(self, reply: Reply, event: Record) -> None:
        if reply.reasoning and reply.text.startswith("<think>") and "</think>" in reply.text:
            reply.text = reply.text.partition("</think>")[2].strip()  # the same words again
        reply.usage = self._metered or self._usage_by_response.get(str(event.get("llm_response_id")))
        reply.at, self._metered, self.status = time_of(event), None, None
        self.run.add(reply, event)

    def _result(self, event: Record) -> None:
        seen, call_id, at = (
            coerce.mapping(event, "observation"),
            str(event.get("tool_call_id")),
            time_of(event),
        )
        output = seen.get("content") or seen.get("output") or seen.get("message") or seen.get("error")
        result = Result(
            call_id=call_id,
            output=coerce.text(output or event.get("error") or event.get("rejection_reason")),
            is_error=event["kind"] != "ObservationEvent" or bool(seen.get("is_error") or seen.get("error")),
            at=at,
            duration_s=elapsed(self._begun.get(call_id), at) if len(self._begun) == 1 else None,
        )
        set_exit_code(result, seen)
        result.timed_out |= seen.get("timeout") is True
        self.run.add(result, event)


def _responses(events: list[Record]) -> dict[int, list[Record]]:
    """Group actions by response, keyed by the index of the first. Some servers give all responses one id."""
    responses: dict[int, list[Record]] = {}
    actions: list[Record] = []
    calls: set[str] = set()
    for index, event in enumerate(events):
        if event.get("kind") == "ActionEvent":
            response, call = event.get("llm_response_id"), str(event.get("tool_call_id"))
            if not (actions and response and response == actions[0].get("llm_response_id")) or call in calls:
                actions, calls = responses.setdefault(index, []), set()
            actions.append(event)
            calls.add(call)
    return responses


def _reasoning(record: Record) -> str:
    blocks = [block.get("thinking") or "" for block in coerce.objects(record.get("thinking_blocks"))]
    summary = coerce.mapping(record, "responses_reasoning_item").get("summary")
    return coerce.text(record.get("reasoning_content") or blocks or summary)


def _call(event: Record) -> Call:
    call_id, action = str(event.get("tool_call_id")), coerce.mapping(event, "action")
    if asked := coerce.mapping(event, "tool_call", "function") or coerce.mapping(event, "tool_call"):
        return openai_shapes.function_call(call_id, asked)
    arguments = {key: value for key, value in action.items() if key != "kind"}
    return tool_call(call_id, coerce.string(event.get("tool_name")) or "", arguments)
