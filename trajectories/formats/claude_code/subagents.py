"""Sorts a session's lines by agent, and nests each subagent under the call that started it."""

from collections import defaultdict, deque

from trajectories.core.subagents import MAX_DEPTH
from trajectories.events import Call, Reply
from trajectories.formats.claude_code import agent_files
from trajectories.formats.claude_code.thread import Record, Thread, session_of
from trajectories.formats.shared import coerce
from trajectories.formats.shared.logfile import LogFile
from trajectories.formats.shared.translation import Translation

_MESSAGE_TYPES = ("user", "assistant")


class SessionAgents:
    def __init__(self, log: LogFile, format: str, records: list[Record]) -> None:
        self._log, self._format = log, format
        messages = [record for record in records if record.get("type") in _MESSAGE_TYPES]
        own = [record for record in messages if not record.get("isSidechain")]
        # A resumed session opens with copies that bear the old id.
        self._session = next(filter(None, map(session_of, [*reversed(own), *records])), None)
        self._lines: dict[str, list[Record]] = defaultdict(list)
        self._call_of: dict[str, str] = {}
        self._calls: dict[str, Call] = {}
        self.run_id = self._session
        first = next((record for record in records if "isSidechain" in record), {})
        if first.get("isSidechain") and not own and (first.get("agentId") or messages):
            agent = coerce.string(first.get("agentId") or first.get("uuid")) or ""
            self.main, self.run_id = Thread(records), self._id_of(agent)
        else:
            self.main = Thread(self._split_off_subagents(records), self._session)
            named = [*self.main.call_of_agent, *self._call_of]
            # Progress lines hold only a part of what the agent's own file does.
            self._lines.update(
                (a, lines) for a, lines in agent_files.read(log, self._session, named) if lines
            )
        threads = {agent: Thread(lines) for agent, lines in self._lines.items()}
        self._waiting = {agent: thread for agent, thread in threads.items() if thread.events}
        self._link()

    def _id_of(self, agent: str) -> str:
        """Prefix an agent's id with the session's, since agent ids recur across sessions."""
        return f"{self._session}-agent-{agent}"

    def _split_off_subagents(self, records: list[Record]) -> list[Record]:
        main = []
        chain_of: dict[str | None, str] = {}
        chain = "sidechain"
        for record in records:
            data = coerce.mapping(record, "data")
            call = coerce.string(record.get("parent_tool_use_id"))
            if data.get("type") == "agent_progress":
                call = coerce.string(record.get("parentToolUseID"))
                agent, record = (
                    coerce.string(data.get("agentId")) or call or "",
                    coerce.mapping(data, "message"),
                )
            elif call:
                agent = call
            elif record.get("isSidechain"):
                # Parallel agents' lines are mixed. One whose parent was lost stays with the line before it.
                uuid, parent = (
                    coerce.string(record.get("uuid")) or "",
                    coerce.string(record.get("parentUuid")),
                )
                starts = parent is None and record.get("subtype") != "compact_boundary"
                chain = coerce.string(record.get("agentId")) or (
                    uuid if starts else chain_of.get(parent, chain)
                )
                agent = chain_of[uuid] = chain
            else:
                main.append(record)
                continue
            self._lines[agent].append(record)
            if call:
                self._call_of.setdefault(agent, call)
        return main

    def _link(self) -> None:
        """Link each subagent to the call that started it.

        The link is by id where the log has one, and otherwise by the prompt, as for an agent that has yet to
        report back.
        """
        threads = [self.main, *self._waiting.values()]
        for thread in threads:
            for agent, started_by in thread.call_of_agent.items():
                self._call_of.setdefault(agent, started_by)
            for key, reply in thread.replies.items():
                reply.inherited |= thread is not self.main and key in self.main.replies
                for call in reply.calls:
                    self._calls.setdefault(call.id, call)
        taken = {call for agent, call in self._call_of.items() if agent in self._waiting}
        calls_by_prompt: dict[str | None, deque[str]] = defaultdict(deque)
        for call in self._calls.values():
            if call.id not in taken and (
                prompt := coerce.string(coerce.mapping(call.arguments).get("prompt"))
            ):
                calls_by_prompt[prompt].append(call.id)
        self._agents_of: dict[str | None, list[str]] = defaultdict(list)
        for agent, thread in self._waiting.items():
            if agent not in self._call_of and (calls := calls_by_prompt.get(thread.prompt)):
                self._call_of[agent] = calls.popleft()
            call_id = self._call_of.get(agent)
            self._agents_of[call_id if call_id in self._calls else None].append(agent)

    def translation(self) -> Translation:
        run = self._translate(self.main, 0)
        for agent in list(self._waiting):
            self._nest(run, agent, None, 0)
        return run

    def _translate(self, thread: Thread, depth: int) -> Translation:
        run = Translation(self._log, self._format)
        # Those that no call started join the turn in which they began.
        unlinked = [] if depth else self._agents_of[None]
        due = deque(sorted((self._waiting[agent].events[0][0].at or 1e16, agent) for agent in unlinked))
        for event, record in thread.events:
            while due and isinstance(event, Reply) and run.turns and due[0][0] < (event.at or 0):
                self._nest(run, due.popleft()[1], None, depth)
            run.add(event, record)
            if isinstance(event, Reply) and depth + 1 < MAX_DEPTH:
                for call in event.calls:
                    for agent in self._agents_of.pop(call.id, ()):
                        self._nest(run, agent, call, depth)
        return run

    def _nest(self, run: Translation, agent: str, call: Call | None, depth: int) -> None:
        if thread := self._waiting.pop(agent, None):
            asked = coerce.mapping(call.arguments if call else None)
            subagent = self._translate(thread, depth + 1).as_subagent(
                call.id if call else None,
                run_id=self._id_of(agent),
                name=coerce.string(asked.get("subagent_type")) or f"agent-{agent}",
                task=coerce.string(asked.get("description")),
                model=thread.model,
            )
            run.add(subagent)
