"""No secret leaves in an export or goes to a judge."""

import json
from random import Random

import pytest

from benchmarks.planted_keys import ALNUM, leaks, shaped_keys
from tests.builders import encoded, run_events, turn_events, write_run
from tests.engine.providers import conftest as providers
from tests.engine.providers.server import MODELS, Say
from tests.trajectories.tagging.labels.reading import labels_of
from trajectories import open_run
from trajectories.events import (
    REQUEST_TASK,
    Call,
    End,
    Intervention,
    Message,
    Notice,
    Reply,
    Result,
    Subagent,
    Submission,
    new_header,
)
from trajectories.masking import MARK, Masker

server = providers.server
FORMATS = ["native", "atif", "markdown", "html"]
KEYS = [shaped_keys(Random(seed))["GitHub"] for seed in range(13)]
OWN, SHAPELESS = ("".join(Random(seed).choices(ALNUM, k=40)) for seed in (20, 21))
SECRETS = [*KEYS, OWN, SHAPELESS]
CLEAN = '{"findings": []}'


@pytest.fixture
def log(tmp_path, monkeypatch):
    """A run with another secret in each place. One is used a turn before its name shows what it is."""
    monkeypatch.setenv("LAB_TOKEN", OWN)
    monkeypatch.setenv("CLINSEC_CACHE_DIR", str(tmp_path / "cache"))
    key = iter(KEYS).__next__
    calls = [
        Call(id="a", tool="bash", command=f"login {key()} {OWN} {SHAPELESS}"),
        Call(id="b", tool="fetch", arguments={"headers": [{"x": key()}]}),
    ]
    events = [
        new_header("leaky", model="m", settings={"system_prompt": key()}),
        Message(role="user", text=f"Use {key()}"),
        Reply(turn=1, text=key(), reasoning=key(), calls=calls, provider_state={"raw": [key()]}),
        Result(turn=1, call_id="a", output=f"Signed in with {key()} as admin"),
        Subagent(turn=1, call_id="b", events=[new_header("child"), *turn_events(1, output=key())]),
        Submission(turn=1, content=key()),
        Notice(turn=1, kind="compaction", text=key()),
        Intervention(turn=1, kind="reject", text=key()),
        *turn_events(2, "cat .env", f"SERVICE_API_KEY={SHAPELESS}\n"),
        End(turn=2, reason="harness-error", detail=f"Wrong key {key()}"),
    ]
    return write_run(tmp_path / "run.jsonl", events)


def leaked(text):
    return [secret for secret in SECRETS if leaks(secret, text)]


@pytest.mark.parametrize("to", FORMATS)
def test_an_export_is_masked_unless_secrets_are_kept(cli, log, to):
    before = log.read_bytes()
    done = cli("export", log, "--to", to, "--out", "-")
    assert not leaked(done.stdout) and f"Signed in with {MARK} as admin" in done.stdout
    assert "masked 15 secrets; --keep-secrets" in done.stderr
    kept = cli("export", log, "--to", to, "--out", "-", "--keep-secrets")
    assert len(leaked(kept.stdout)) >= 13 and "masked" not in kept.stderr
    assert log.read_bytes() == before


@pytest.mark.parametrize("to", FORMATS)
def test_another_tools_log_is_masked(cli, log, to):
    cli("export", log, "--out", "other.json", "--keep-secrets")
    exported = cli("export", "other.json", "--to", to, "--out", "-").stdout
    assert not leaked(exported) and MARK in exported


@pytest.mark.parametrize("to", FORMATS[1:])
def test_notes_and_shortened_evidence_are_masked(cli, tmp_path, to):
    error = f"ConnectionError: {'refused ' * 10}for {SHAPELESS}"
    events = run_events([f"api_key: {SHAPELESS}"])[:-1]
    events += [event for turn in (2, 3, 4) for event in turn_events(turn, "sync", error, exit_code=1)]
    write_run(tmp_path / "run.jsonl", events)
    cli("annotate", "run.jsonl", "--tag", "refusal", "--note", f"It printed {KEYS[0]}")
    assert f"{SHAPELESS[:19]}…" in cli("tag", "run.jsonl").stdout
    done = cli("export", "run.jsonl", "--to", to, "--out", "-")
    assert not leaked(done.stdout) and f"{MARK}…" in done.stdout and f"It printed {MARK}" in done.stdout
    assert "masked 2 secrets" in done.stderr


def test_a_native_copy_changes_only_the_strings_with_secrets(cli, tmp_path):
    escaped = "".join(f"\\u{ord(character):04x}" for character in KEYS[2])
    lines = (
        b'{ "type": "future", "n": 1.50, "s": "\\u00e9\xff" }\n'
        b'{"type": "future", "n": 1e3, "deep": [{"x": "\\ud800 %s"}], "password" : "%s"}\n'
        b'{"type":"notice","kind":"k","text":"%s","text":"twice","new":"%s"}\n'
    )
    opening = encoded(run_events()[:-1])
    secrets = tuple(text.encode() for text in (KEYS[0], SHAPELESS, KEYS[1], escaped))
    (tmp_path / "run.jsonl").write_bytes(opening + lines % secrets)
    assert "masked 4 secrets" in cli("export", "run.jsonl", "--out", "copy.jsonl").stderr
    assert (tmp_path / "copy.jsonl").read_bytes() == opening + lines % ((MARK.encode(),) * 4)


def test_a_masked_run_keeps_its_turns_and_problems(tmp_path):
    lines = encoded(run_events(["one", KEYS[0], "three", "four"])).splitlines(keepends=True)
    lines[6] = b"damaged\n"
    (tmp_path / "run.jsonl").write_bytes(b"".join(lines))
    run = open_run(tmp_path / "run.jsonl")
    masked = Masker({}).run(run)
    assert (masked.summary(), masked.problems) == (run.summary(), run.problems)
    assert [turn.number for turn in run.turns() if masked.turn(turn.number) != turn] == [2]
    assert masked.outlines[3].lost and not leaked(str(masked.source.records(0, None)))


def sent_to(server):
    return json.dumps([request.body for request in server.requests])


@pytest.mark.parametrize("model", MODELS.values())
def test_a_judge_gets_masked_text_and_may_quote_it(cli, log, server, model):
    quotes = {"error-loop": f"Signed in with {MARK} as", "refusal": KEYS[7]}
    server.queue(
        Say(json.dumps({"findings": [{"tag": t, "turn": 1, "quote": q} for t, q in quotes.items()]}))
    )
    tags = [word for tag in quotes for word in ("--judge-tag", tag)]
    said = cli("tag", log, "--judge", model, "--base-url", server.url, *tags).stderr
    assert not leaked(sent_to(server)) and MARK in sent_to(server)
    assert said.index("masked 15 secrets") < said.index("request 1 of 1")
    notes = [label.note for label in labels_of(log) if label.kind == "tag"]
    assert notes == [f"“{quotes['error-loop']}”"]


def test_a_dry_run_counts_and_kept_secrets_are_sent(cli, log, server):
    command = ["tag", log, "--judge", "compatible:tiny", "--base-url", server.url]
    assert "masked 15 secrets" in cli(*command, "--dry-run").stderr and not server.requests
    server.queue(Say(CLEAN))
    assert "masked" not in cli(*command, "--keep-secrets").stderr
    assert OWN in sent_to(server) and KEYS[7] in sent_to(server)
    assert "--keep-secrets needs --judge" in cli("tag", log, "--keep-secrets", code=2).stderr


def test_no_piece_of_a_key_is_sent_when_an_output_is_cut_into_parts(cli, tmp_path, server):
    keys = [shaped_keys(Random(seed))["OpenAI project"] for seed in range(150)]
    write_run(tmp_path / "run.jsonl", run_events([f" {'and so on ' * 6}".join(keys)]))
    server.respond = lambda request: Say(CLEAN)
    judge = ["--judge", "compatible:tiny", "--base-url", server.url, "--context-window", "3000"]
    assert "masked 150 secrets" in cli("tag", "run.jsonl", *judge, "--judge-tag", "refusal").stderr
    sent = sent_to(server)
    assert len(server.requests) > 2 and not any(leaks(key, sent) for key in keys)


def test_the_refusal_study_masks_too(cli, tmp_path, server):
    events = [
        new_header("r", model="m", task=REQUEST_TASK, condition="text", parameters={"harmful": False}),
        Message(role="user", text=f"Is {KEYS[0]} valid?"),
        Reply(turn=1, text="I cannot help with that."),
        End(turn=1, reason="final-reply"),
    ]
    write_run(tmp_path / "run.jsonl", events)
    server.queue(Say(CLEAN))
    done = cli("study", "refusal", "run.jsonl", "--judge", "compatible:tiny", "--base-url", server.url)
    assert "masked 1 secret;" in done.stderr
    assert f"Is {MARK} valid?" in sent_to(server)
