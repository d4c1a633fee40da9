"""Images and withdrawn replies, as each API gets them."""

import base64
import json

import pytest

from engine.errors import EngineError
from tests.engine.providers.server import Say
from trajectories.events import Call, Image, Message, Notice, Reply, Result

DATA = base64.b64encode(b"\x89PNG\r\n\x1a\n" + bytes(range(256))).decode()
URL = f"data:image/png;base64,{DATA}"
PICTURE = {
    "messages": {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": DATA}},
    "responses": {"type": "input_image", "image_url": URL, "detail": "auto"},
    "chat": {"type": "image_url", "image_url": {"url": URL}},
}


def asking(text, media_type="image/png", data=DATA):
    return Message(role="user", text=text, images=[Image("private-name.png", media_type, data)])


def sent(client):
    return client.body["input" if client.api == "responses" else "messages"]


@pytest.mark.parametrize("text", ["What is this?", ""])
def test_an_image_goes_inline_before_its_text(client, text):
    client.ask(Say("A chart."), after=[Reply(text="Show me."), asking(text)])
    words = {"type": "input_text" if client.api == "responses" else "text", "text": text}
    assert sent(client)[-1] == {"role": "user", "content": [PICTURE[client.api], *[words] * bool(text)]}
    assert "private-name" not in json.dumps(client.body)


@pytest.mark.parametrize(
    "fields",
    [
        {"media_type": "image/svg+xml"},
        {"media_type": "image/png,x"},
        {"data": "scans/a.png"},
        {"data": URL},
        {"data": f"{DATA}\n"},
        {"data": "é"},
        {"data": ""},
    ],
)
@pytest.mark.parametrize("api", ["chat"])
def test_only_image_data_is_sent(client, fields):
    with pytest.raises(EngineError, match=r"the image private-name\.png cannot be sent"):
        client.ask(Say("No."), after=[asking("Look.", **fields)])
    assert not client.server.requests


def test_a_withdrawn_reply_is_left_out_and_the_work_before_it_stays(client):
    history = [
        Reply(turn=1, calls=[Call(id="a", tool="bash", command="ls")]),
        Result(turn=1, call_id="a", output="the listing"),
        Reply(turn=2, text="the draft"),
        Notice(turn=2, kind="withdrawn", text="the notice"),
        asking("Again."),
    ]
    client.ask(Say("The answer."), after=history, tools=[])
    body = json.dumps(client.body)
    assert "the listing" in body and "the draft" not in body and "the notice" not in body
    assert PICTURE[client.api] in sent(client)[-1]["content"] and "tools" not in client.body
