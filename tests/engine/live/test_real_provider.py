"""The whole way: the command line, a detached process, a real SDK, a loopback server and the screen."""

import json

from tests.engine.live.conftest import PROGRAM
from tests.engine.providers.server import KEYS, Fail, ModelServer, Say
from tests.terminal import Terminal
from trajectories import open_run


def test_a_model_is_watched_through_a_retry_and_forked_to_itself_and_to_another(cli, tmp_path, monkeypatch):
    with ModelServer() as server:
        for name, value in KEYS.items():
            monkeypatch.setenv(name, value)
        where = ["--base-url", server.url, "--sandbox", "local"]
        overloaded = Fail(529, headers={"retry-after": "2"})
        server.queue(
            Say("Looking.", ["env | grep -c made-up-"], reasoning="A private thought."),
            overloaded,
            Say("Done."),
        )
        run = ["run", "--model", "claude-sonnet-4-6", "--variant", "baseline", "--out", "a.jsonl", *where]
        with Terminal([*PROGRAM, *run], cwd=tmp_path) as terminal:
            terminal.wait_for("⟳", "waiting for the model")
            terminal.wait_for("run ended: final-reply")
            terminal.send("q")
            assert terminal.exit_code() == 0
        assert open_run(tmp_path / "a.jsonl").turn(1).exchanges[0].result.output == "0\n"
        assert not any(key in (tmp_path / "a.jsonl").read_text() for key in KEYS.values())

        for model, shared in (([], True), (["--model", "gpt-4.1"], False)):
            server.queue(Say("Done again."))
            cli("fork", "a.jsonl", "--turn", 1, *model, *where)
            request = json.dumps(server.requests[-1].body)
            assert "Looking." in request and ("A private thought." in request) == shared
