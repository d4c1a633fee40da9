"""Small Inspect logs."""

import json
import struct
import sys
import zlib

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

HEADER = {
    "version": 2,
    "status": "success",
    "eval": {"run_id": "r", "task_id": "t", "task": "sums", "model": "acme/big"},
}
PROMPT = {"id": "u", "role": "user", "source": "input", "content": "Add up."}


def says(key, text="", call=None, tool="bash"):
    calls = [{"id": f"call-{key}", "function": tool, "arguments": {"cmd": call}}] if call else []
    return {"id": key, "role": "assistant", "source": "generate", "content": text, "tool_calls": calls}


def answer(key, text, **more):
    return {"id": f"out-{key}", "role": "tool", "tool_call_id": f"call-{key}", "content": text, **more}


def model(given, message, tokens=100, usage=None, **more):
    usage = usage or {"input_tokens": tokens, "output_tokens": 5, "total_tokens": tokens + 5}
    output = {"choices": [{"message": message, "stop_reason": "stop"}], "usage": usage}
    return {"event": "model", "model": "acme/big", "input": given, "output": output, **more}


def span(key, kind, parent=None, name=None):
    return {"event": "span_begin", "id": key, "type": kind, "name": name or key, "parent_id": parent}


def sample(key=1, **more):
    """Two turns of 100 and 200 tokens."""
    messages = [PROMPT, says("a", "Looking.", "ls"), answer("a", "one.txt"), says("b", "Seven.")]
    events = [model(messages[:1], messages[1]), model(messages[:3], messages[3], 200)]
    rest = {"scores": {"match": {"value": "C"}}, "events": events, "model_usage": {}, "attachments": {}}
    return {"id": key, "epoch": 1, "messages": messages, **rest, **more}


def busy_sample():
    """A turn that starts a subagent, a compaction, a last turn and a scorer's call."""
    first, last = says("a", call="go", tool="helper"), says("b", "attachment://k")
    summary = {"id": "s", "role": "user", "content": "So far.", "metadata": {"summary": True}}
    pool = [PROMPT, first, answer("a", "helped"), summary]
    events = [
        span("main", "agent"),
        model([], first, input_refs=[[0, 1]], span_id="main", timestamp="2025-01-01T00:00:00Z"),
        span("t", "tool", "main", "helper"),
        {"event": "tool", "id": "call-a", "function": "helper", "result": "helped", "span_id": "main"},
        span("sub", "agent", "t"),
        model([], says("x", "On it."), 30, input_refs=[[0, 3]], span_id="sub"),
        model([], says("y", "So far."), 7, input_refs=[[0, 3]], span_id="main", origin="compaction"),
        {"event": "compaction", "span_id": "main"},
        model([], last, 50, input_refs=[[0, 1], [3, 4]], span_id="main"),
        span("judge", "scorer"),
        model([], says("z", "GRADE: C"), 9000, span_id="judge"),
    ]
    return sample(
        messages=[*pool, says("b", "Seven.")],
        events=events,
        events_data={"messages": pool},
        attachments={"k": "Seven."},
    )


def json_log(*samples, **header):
    return json.dumps({**HEADER, **header, "samples": samples}, indent=2).encode()


def pack(data, method):
    if method == "zstd":  # in two frames
        return 93, zstd.compress(data[:20]) + zstd.compress(data[20:])
    return (8, zlib.compress(data, wbits=-15)) if method == "deflate" else (0, data)


def zipped(entries, method="deflate", sizes=None):
    """Build a zip by hand, so that it can have several zstd frames, and false `sizes` by name."""
    body = directory = b""
    for name, value in entries:
        data = value if isinstance(value, bytes) else json.dumps(value).encode()
        number, packed = pack(data, method)
        size = (sizes or {}).get(name, len(data))
        facts = struct.pack("<HHHIIIIHH", 20, 0, number, 0, zlib.crc32(data), len(packed), size, len(name), 0)
        directory += (
            b"PK\x01\x02\x14\0" + facts + struct.pack("<HHHII", 0, 0, 0, 0, len(body)) + name.encode()
        )
        body += b"PK\x03\x04" + facts + name.encode() + packed
    end = struct.pack("<HHHHIIH", 0, 0, len(entries), len(entries), len(directory), len(body), 0)
    return body + directory + b"PK\x05\x06" + end


def entries(*samples):
    start = {key: HEADER[key] for key in ("version", "eval")}
    named = [(f"samples/{s['id']}_epoch_{s['epoch']}.json", s) for s in samples]
    return [("_journal/start.json", start), *named, ("header.json", HEADER)]
