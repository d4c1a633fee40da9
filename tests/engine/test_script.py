import re

import pytest

from engine import EngineError
from engine.providers.script import ScriptTurn, read_script


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_reads_what_any_editor_writes(tmp_path, encoding):
    path = tmp_path / "agent.json"
    text = '[\r\n{"text": "é", "reasoning": "\\ud800", "commands": ["ls"]},\r\n{"commands": null}\r\n]\r\n'
    path.write_bytes(text.encode(encoding))
    assert read_script(path) == [ScriptTurn("é", "\ud800", ("ls",)), ScriptTurn()]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not valid JSON"),
        (b"[" * 200_000, "not valid JSON"),
        (b"{}", "must be a list"),
        (b'[{}, "ls"]', "item 2: must be an object"),
        (b'[{"command": "ls"}]', "item 1: unknown key 'command'"),
        (b'[{"commands": "ls"}]', 'item 1: "commands" must be a list of strings'),
        (b'[{"commands": [1]}]', 'item 1: "commands" must be a list of strings'),
        (b'[{}, {}, {"text": 1}]', 'item 3: "text" must be a string'),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_errors_say_what_and_where(tmp_path, content, message):
    path = tmp_path / "agent.json"
    path.write_bytes(content)
    with pytest.raises(EngineError, match=f"agent.json.*{re.escape(message)}"):
        read_script(path)
