"""What is kept out of a run's file is kept off its live screen."""

from contextlib import closing

from hypothesis import given
from hypothesis import strategies as st

from engine import RunSpec
from engine.controls import Controls
from engine.providers.live_text import LiveText
from engine.sandboxes.local import open_sandbox
from engine.tools import BashTool
from tests.engine.providers.conftest import api as api
from tests.engine.providers.conftest import client as client
from tests.engine.providers.server import KEYS, Say
from trajectories.events import Call

KEY = "made-up-made-key"


@given(st.lists(st.sampled_from([KEY, "made-up-", "m", " "])).map("".join), st.integers(1, 20))
def test_a_key_is_redacted_wherever_the_chunks_are_cut(text, size):
    shown = []
    live = LiveText(lambda _, chunk: shown.append(chunk), KEY)
    for start in range(0, len(text), size):
        live.show("text", text[start : start + size])
    live.finish()
    assert "".join(shown) == text.replace(KEY, "[redacted]")


def test_a_streamed_key_is_never_shown(client):
    key = client.open()._api.endpoint.key
    assert key in KEYS.values()
    client.ask(Say(f"Bad key {key}, ma", [f"echo {key}"]))
    assert (client.shown("text"), client.shown("command")) == ("Bad key [redacted], ma", "echo [redacted]")


def test_private_output_is_shown_only_masked(temporary_files):
    shown = []
    controls = Controls(on_output=lambda _, chunk: shown.append(chunk))
    tool = BashTool(60, 1000, lambda text: text.replace("Jane Doe", "[masked]"))
    with closing(open_sandbox(RunSpec(model="scripted:clean", variant="baseline"), controls)) as sandbox:
        sandbox.start({})
        tool.run(Call(id="1", tool="bash", command="printf Jane; printf ' Doe'"), sandbox, controls)
    assert b"".join(shown) == b"[masked]"
