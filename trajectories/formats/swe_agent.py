"""SWE-agent's `.traj`: versions 0 and 1, and demonstrations."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import takewhile
from typing import Any

from trajectories.codec import loads
from trajectories.events import Call, End, Message, Notice, Reply, Result, Usage
from trajectories.formats import loose, openai_shapes, scores
from trajectories.formats.logfile import LogFile
from trajectories.formats.translation import Translation, opening_hash
from trajectories.model_names import server_setting
from trajectories.run import Run

Record = dict[str, Any]

_HARNESS_EXIT = re.compile(r"Exit(?:ing)? due to ")
_INSTANCE = re.compile(r"[\w.-]+__[\w.-]+")
_LOOK_AHEAD = 8  # messages, to find a step's own in the history
_UNDERCOUNT = "SWE-agent counted the output tokens from the replies' text, without the tools' arguments."


class SweAgentFormat:
    name = "swe-agent"

    def recognises(self, log: LogFile) -> bool:
        document = _chosen_attempt(loose.mapping(log.document))
        steps, history = (loose.objects(document.get(key))[:5] for key in ("trajectory", "history"))
        return (
            any(
                {"action", "observation"} <= step.keys() and step.keys() & {"thought", "response"}
                for step in steps
            )
            or any("role" in message and message.keys() & {"agent", "message_type"} for message in history)
            or {"trajectory", "history", "info"} <= document.keys()
        )

    def read(self, log: LogFile) -> Iterator[Run]:
        document = _chosen_attempt(log.document)
        history = [
            message for message in loose.objects(document.get("history")) if not message.get("is_demo")
        ]
        prompts = list(takewhile(lambda message: message.get("role") != "assistant", history))
        steps = list(_steps(loose.objects(document.get("trajectory")), history[len(prompts) :]))
        run = Translation(log, self.name)
        for prompt in prompts:
            role = "system" if prompt.get("role") == "system" else "user"
            run.add(Message(role=role, text=loose.text(prompt.get("content"))), prompt)
        for step, message in steps:
            _add_step(run, step, message)

        info, config = loose.mapping(document, "info"), _config(document.get("replay_config"))
        totals = _totals(loose.mapping(info, "model_stats"))
        if totals.output_tokens and any(message.get("tool_calls") for _, message in steps):
            run.add(Notice(kind="usage", text=_UNDERCOUNT))
        settings = loose.mapping(config, "agent", "model")
        model, turn_limit = (
            loose.string(settings.get("name")),
            loose.count(settings.get("per_instance_call_limit")),
        )
        task = loose.string(loose.mapping(config, "problem_statement").get("id"))
        if task is None and _INSTANCE.fullmatch(named := scores.instance_in_name(log)):
            task = named  # version 0 states it nowhere else
        first = [step.get(key) for step, _ in steps[:1] for key in ("thought", "action", "execution_time")]
        yield run.finish(
            End(
                reason=loose.string(info.get("exit_status")),
                totals=totals,
                score=scores.score_beside(log, task),
            ),
            run_id=opening_hash([model, [prompt.get("content") for prompt in prompts], first]),
            record=info or None,
            model=model,
            task=task,
            settings=server_setting(settings),
            context_window=loose.count(settings.get("max_input_tokens")) or None,
            limits={"max_turns": turn_limit} if turn_limit else {},
        )


def _chosen_attempt(document: Record) -> Record:
    """An agent that retries copies its best attempt to the top, but only once it has chosen."""
    attempts = loose.objects(document.get("attempts"))
    return attempts[-1] if attempts and "trajectory" not in document else document


def _config(value: Any) -> Record:
    with suppress(ValueError):
        value = loads(value) if isinstance(value, str) else value
    return loose.mapping(value)


def _totals(stats: Record) -> Usage:
    """A replay records zeros. `total_cost` is the whole batch's."""
    return Usage(
        input_tokens=loose.count(stats.get("tokens_sent")) or None,
        output_tokens=loose.count(stats.get("tokens_received")) or None,
        cost_usd=loose.amount(stats.get("instance_cost")) or None,
    )


def _action(record: Record) -> str:
    return loose.text(record.get("action")).strip()


def _steps(trajectory: list[Record], history: list[Record]) -> Iterator[tuple[Record, Record]]:
    """Each step with its message, which holds the tool calls. Either list may have what the other lacks."""
    replies = [index for index, message in enumerate(history) if message.get("role") == "assistant"]
    taken = 0
    for step in trajectory:
        action, ahead = _action(step), range(taken, min(len(replies), taken + _LOOK_AHEAD))
        match = next((n for n in ahead if _action(history[replies[n]]) == action), None) if action else None
        taken = taken if match is None else match + 1
        yield step, {} if match is None else history[replies[match]]
    for n in range(max(taken, len(trajectory)), len(replies)):
        answers = history[replies[n] + 1 : replies[n + 1] if n + 1 < len(replies) else None]
        message = history[replies[n]]
        seen = {"observation": "\n".join(loose.text(answer.get("content")) for answer in answers)}
        yield message | seen if answers else message, message


def _add_step(run: Translation, step: Record, message: Record) -> None:
    action, output = _action(step), loose.text(step.get("observation"))
    text = loose.text(step.get("thought", step.get("response", step.get("content")))).strip()
    if _HARNESS_EXIT.match(text) and (not action or action.startswith("exit_")):
        # The harness writes this step itself, in the model's place.
        run.add(Notice(kind="exit", text=f"{text}\n{output}".strip()), step)
        return
    calls = openai_shapes.chat_reply(message).calls if message.get("tool_calls") else []
    if action and not calls:
        calls = [Call(id=f"turn-{run.turns + 1}", tool="bash", command=action)]
    blocks = loose.objects(message.get("thinking_blocks"))
    reasoning = loose.text(
        message.get("reasoning_content") or [block.get("thinking") or "" for block in blocks]
    )
    run.add(
        Reply(
            text=text if calls else text or loose.text(step.get("response")), reasoning=reasoning, calls=calls
        ),
        step,
    )
    if calls and "observation" in step:
        duration = loose.amount(step.get("execution_time")) or None
        run.add(Result(call_id=calls[0].id, output=output, duration_s=duration), step)
    elif output:
        run.add(Message(role="harness", text=output), step)
