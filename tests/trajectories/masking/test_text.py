"""What is masked in a text, and what is left."""

import base64
import hashlib
import json
import socket
import time
import uuid
from random import Random

import pytest

from benchmarks.planted_keys import ALNUM, PLACES, leaks, planted, shaped_keys
from trajectories.masking import MARK, Masker, patterns
from trajectories.util.text import one_line, render_terminal_output

KEYS, PLANTED = shaped_keys(Random(1)), planted(Random(1))
KEY = KEYS["Anthropic"]
SHAPELESS = "".join(Random(2).choices(ALNUM, k=30))
HEADING = "-----BEGIN {} KEY-----".format("PRIVATE")
DIGEST = hashlib.sha512(b"any").digest()


def mask(text, **environment):
    return Masker(environment).text(text)


@pytest.mark.parametrize("kind", KEYS)
def test_the_whole_key_is_masked_and_nothing_beside_it(kind):
    masker = Masker({})
    for place in PLACES:
        assert masker.text(place.format(KEYS[kind])) == mask(place.format(KEYS[kind])) == place.format(MARK)
    assert masker.count == 1


@pytest.mark.parametrize("kind", PLANTED)
def test_every_planted_secret_is_masked_once(kind):
    (secret, text), masker = PLANTED[kind], Masker({})
    masked = masker.text(text)
    assert MARK in masked and not leaks(secret, masked)
    assert (masker.text(masked), masker.count) == (masked, 1)


@pytest.mark.parametrize(
    "text",
    [
        f"commit {DIGEST.hex()[:40]}, image sha256:{DIGEST.hex()[:64]}, id {uuid.UUID(bytes=DIGEST[:16])}",
        f'"integrity": "sha512-{base64.b64encode(DIGEST).decode()}"',
        f'cache_key = "{DIGEST.hex()[:32]}"; task-{DIGEST.hex()[:40]}',
        "password = self.cleaned_data.get('password1')\npassword=new_password1, token=make_token(user2)",
        'api_key = os.environ["OPENAI_API_KEY"]; OPENAI_API_KEY=your-api-key-here; HF_TOKEN=$HF_TOKEN',
        "Authorization: Bearer ${TOKEN}; the bearer responsibilities; postgres://user:password@db/app",
        "http://localhost:8000/users/@me git@host:org/repo.git pip install sk-learn-extra-utilities-v2",
        "ACCAGGTTACGATCGATCGA APACHE2LICENSE hf_hub_download_with_retries 8.8.8.8",
        f'if line.startswith("{HEADING}"):\n    return load_pem_private_key_from_the_given_file(line)',
        '{"result_key": "collaborationIdNamespaceAssociationSummaries"}',
        "private_key: ed25519.Ed25519PrivateKey, progress 10%\rprogress 100% \x1b[31mred\x1b[0m \ud800",
        f"data:image/png;base64,{base64.b64encode(Random(3).randbytes(500_000)).decode()}",
    ],
    ids=lambda text: ascii(text[:20]),
)
def test_code_and_hashes_survive(text):
    assert mask(text, MY_KEY=SHAPELESS) == text


@pytest.mark.parametrize("code", ["\x1b[0m", "\x1b[01;31m\x1b[K", "\\u001b[1m", "␛[0m", "\u200b"])
@pytest.mark.parametrize("key", [KEY, KEYS["GitHub"], SHAPELESS], ids=["own", "library", "variable"])
def test_colours_do_not_hide_a_key(code, key):
    text = f"é \x1b[1m{code.join([key[:3], key[3:17], key[17:]])}\x1b[0m end"
    assert mask(text, MY_KEY=SHAPELESS) == f"é \x1b[1m{MARK}\x1b[0m end"


def test_overwriting_does_not_hide_a_key():
    text = "".join(f"#\b{character}" for character in KEY)
    assert render_terminal_output(text) == KEY
    assert mask(text) == MARK


@pytest.mark.parametrize("shown", ["{}", "+{}", "    12\t{}", '    "{}\\n"'])
@pytest.mark.parametrize("kept", [slice(None), slice(6)], ids=["whole", "head"])
def test_a_private_key_is_masked_in_a_listing_or_a_diff(shown, kept):
    secret, text = PLANTED["private key"]
    masked = mask("\n".join(map(shown.format, text.splitlines()[kept])) + "\nThe next line.")
    assert not leaks(secret, masked) and masked.endswith("\nThe next line.")


def test_a_private_key_is_masked_without_its_heading_and_counts_once_in_json():
    secret, text = PLANTED["private key"]
    assert not leaks(secret, mask("\n".join(text.splitlines()[-5:])))
    masker = Masker({})
    masker.value([text, json.dumps(text)])
    assert masker.count == 1


def test_the_users_own_keys_are_masked_and_counted_only_where_they_appear():
    phrase = "correct horse battery staple"
    masker = Masker({"LAB_TOKEN": SHAPELESS, "DB_PASSWORD": phrase, "OTHER_KEY": KEY})
    assert masker.text(f"a{SHAPELESS}b, {phrase}; a correct horse") == f"a{MARK}b, {MARK}; a correct horse"
    assert masker.count == 2


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("MY_KEY", value) for value in ("", "1", "EMPTY", "password", "not-needed", "sk-no-key-required")],
        ("TLS_KEY", __file__),
        *[(name, SHAPELESS) for name in ("GPG_KEY", "SSH_PUBLIC_KEY", "KEYBOARD", "PWD")],
    ],
)
def test_other_variables_are_no_secrets(name, value):
    assert mask(f"It is {value} here.", **{name: value}) == f"It is {value} here."


def test_a_listing_of_the_environment_loses_only_its_secrets():
    listing = "A=b\0DB_PASSWORD={}\0HOME=/home/me\0X={}\0TERM=xterm"
    assert mask(listing.format("correct-horse-battery", KEY)) == listing.format(MARK, MARK)


@pytest.mark.parametrize("kind", ["Anthropic", "GitHub", "Google", "Slack", "AWS key id", "JWT"])
def test_a_shortened_key_is_masked(kind):
    assert mask(one_line(f"used {KEYS[kind]}", 23)) == f"used {MARK}…"


def test_pieces_of_a_known_key_are_masked_as_that_key():
    masker = Masker({})
    masker.text(KEY)
    assert (
        masker.text(f"{KEY[:40]}\n{KEY[40:]} starts sk-ant-api03-") == f"{MARK}\n{MARK} starts sk-ant-api03-"
    )
    assert masker.count == 1


def test_a_fields_name_tells_a_secret_and_keys_of_objects_stay_apart():
    value = {"env": [{"api_key": SHAPELESS}], KEY: 1, KEYS["GitHub"]: 2, "n": None}
    assert Masker({}).value(value) == {"env": [{"api_key": MARK}], MARK: 1, f"{MARK} 3": 2, "n": None}


def test_no_key_is_tried_on_a_server(monkeypatch):
    attempts = []
    for owner, name in ((socket, "getaddrinfo"), (socket.socket, "connect")):
        monkeypatch.setattr(owner, name, lambda *to, **_: attempts.append(to))
    patterns._compiled.cache_clear()
    assert MARK in mask("\n".join(text for _, text in PLANTED.values()))
    assert not attempts


@pytest.mark.parametrize(
    "unit", ["sk-", " eyJa", "://a:", "aws key ", "token=", "a\x1b[0m", HEADING, "A" * 64 + "\n", "//", "1"]
)
def test_time_is_linear_on_hostile_text(unit):
    def seconds(length):
        start = time.process_time()
        mask(unit * (length // len(unit)), MY_KEY=SHAPELESS)
        return time.process_time() - start

    assert seconds(400_000) < 30 * seconds(40_000) + 0.2
