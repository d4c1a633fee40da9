import socket
import subprocess
import sys
from unittest.mock import ANY

import pytest

from engine import run_agent
from engine.errors import EngineError, SpecError
from engine.providers import split_model
from engine.providers.endpoint import find_endpoint
from engine.sinks import RunFile
from tests.engine.providers.server import KEYS, MODELS, Fail, Say

KEY_VARIABLES = dict(zip(MODELS, KEYS, strict=True))


def test_a_name_chooses_the_provider():
    names = {
        "claude-sonnet-4-6": ("anthropic", "claude-sonnet-4-6"),
        "gpt-4o": ("openai", "gpt-4o"),
        "o4-mini": ("openai", "o4-mini"),
        "openai:ft:gpt-4o:org": ("openai", "ft:gpt-4o:org"),
        "compatible:gpt-oss:20b": ("compatible", "gpt-oss:20b"),
    }
    assert {name: split_model(name) for name in names} == names
    with pytest.raises(SpecError, match="compatible:NAME"):
        split_model("olmo")


@pytest.mark.parametrize("api", ["messages", "responses"])
@pytest.mark.parametrize("key", ["", " ", "made-up\nkey", "made-up-ключ"])
def test_a_missing_or_mangled_key_fails_before_anything_happens(client, server, monkeypatch, tmp_path, key):
    monkeypatch.setenv(KEY_VARIABLES[client.api], key)
    with pytest.raises(EngineError, match=KEY_VARIABLES[client.api]) as caught:
        run_agent(client.spec(sandbox="local"), RunFile(tmp_path / "run.jsonl"))
    assert not server.lookups and not list(tmp_path.iterdir()) and "made-up" not in str(caught.value)


def test_an_unknown_model_fails_with_the_nearest_names(client):
    with pytest.raises(SpecError, match=f"try {split_model(MODELS[client.api])[1]}"):
        client.open(model=MODELS[client.api] + "x")


def test_a_wrong_key_fails_at_once(client, server):
    server.models = Fail(401)
    with pytest.raises(EngineError, match=KEY_VARIABLES[client.api]):
        client.open()


def test_a_server_that_is_down_fails_at_once(client):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        with pytest.raises(EngineError, match=r"cannot reach 127\.0\.0\.1") as caught:
            client.open(base_url=f"http://me:hunter2@127.0.0.1:{reserved.getsockname()[1]}/v1")
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize("answer", [Fail(404), Fail(403), Fail(503), Fail(200), Fail(401, "Missing scopes")])
def test_a_server_that_lists_no_models_is_taken_at_its_word(client, server, answer):
    server.models = answer
    assert client.ask(Say("Hi.")).text == "Hi."


def test_an_alias_that_only_the_server_knows_has_no_price(client, server):
    model = split_model(MODELS[client.api])[0] + ":newest"
    server.models["new-0101"], server.aliases["newest"] = {}, "new-0101"
    provider = client.open(model=model)
    assert (provider.model, provider.priced, provider.context_window) == (model, False, None)
    assert client.ask(Say("Hi.")).usage.cost_usd is None


def test_the_window_is_the_users_or_the_servers_or_the_listed_one(client, server):
    assert client.open().context_window == (None if client.api == "chat" else 1_000_000)
    entry = {"max_input_tokens": 8192} if client.api == "messages" else {"meta": {"n_ctx": 8192}}
    server.models = dict.fromkeys(server.models, entry)
    assert (client.open().context_window, client.open(context_window=500).context_window) == (8192, 500)


def test_the_sdks_variable_gives_the_address_and_each_api_gets_its_own_key(client, server):
    assert client.open(base_url=None).settings == {"custom_endpoint": True, "server": ANY}
    client.ask(Say("Hi."))
    for request in server.lookups + server.requests:
        assert [name for name, key in KEYS.items() if key in str(request.headers)] == [
            KEY_VARIABLES[client.api]
        ]


@pytest.mark.parametrize("api", ["chat"])
def test_a_compatible_server_gets_nothing_of_the_openai_account(client, server, monkeypatch):
    monkeypatch.delenv("CLINSEC_COMPATIBLE_API_KEY")
    for name in ("OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
        monkeypatch.setenv(name, "made-up")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "api-key: made-up\nauthorization: made-up")
    client.ask(Say("Hi."))
    for request in server.lookups + server.requests:
        assert "made-up" not in str(request.headers) and "authorization" not in request.headers


def test_addresses_are_checked_without_being_echoed(server, monkeypatch):
    monkeypatch.delenv("OPENAI_BASE_URL")
    for url in (None, "127.0.0.1:8080", "ftp://me:hunter2@127.0.0.1", "http://127.0.0.1:hunter2", "http://["):
        with pytest.raises(SpecError, match="--base-url") as caught:
            find_endpoint("compatible", url)
        assert "hunter2" not in str(caught.value)
    # No client is made here, so nothing is sent.
    assert not find_endpoint("openai", None).custom and find_endpoint("openai", server.url).custom


def test_credentials_that_a_server_echoes_reach_no_error_or_repr(client, server):
    url = server.url.replace("//", "//me:hunter%402@")
    server.respond = lambda request: Fail(
        400, f"{request.headers['authorization']} {url} hunter@2 sk-ab***yz"
    )
    provider = client.open(base_url=url)
    with pytest.raises(EngineError) as caught:
        client.ask()
    shown = str(caught.value) + repr(vars(provider)) + repr(vars(provider._api))
    secrets = [*KEYS.values(), "hunter", "sk-ab", server.requests[0].headers["authorization"].split()[1]]
    assert not [secret for secret in secrets if secret in shown]
    assert caught.value.__context__ is None and caught.value.__cause__ is None


def test_only_the_chosen_sdk_is_imported(server):
    program = (
        "import sys; from engine import RunSpec; from engine.providers import open_provider\n"
        "for model in 'scripted:clean', 'compatible:tiny':\n"
        "    open_provider(RunSpec(model=model, variant='baseline'))\n"
        "    print(sorted(sys.modules.keys() & {'anthropic', 'openai'}))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[]\n['openai']\n"
