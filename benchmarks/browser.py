"""Listing, browsing and searching many runs of 40 turns.

python -m benchmarks.browser [listing] [screen] [search]
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from statistics import median

import orjson

from benchmarks.common import PROGRAM, report, warm_bytecode
from benchmarks.replay import command, first_frames, mini_run, ours, output
from benchmarks.scout import scout_grep_seconds
from tests.terminal import Terminal
from trajectories import open_run
from trajectories.catalog.entries import list_runs
from trajectories.core.codec import encode_event
from trajectories.events import Call, End, Message, Reply, Result, Submission, Usage

SIZES = (1000, 10_000)


@cache
def _native_turns() -> bytes:
    events = [Message(role="user", text="Audit the model. " * 200)]
    for turn in range(1, 41):
        call = Call(id=f"c{turn}", tool="bash", command=command(turn))
        usage = Usage(input_tokens=900 * turn, output_tokens=200, cost_usd=0.01)
        events.append(
            Reply(turn=turn, text=f"Step {turn}: on with the next part.", calls=[call], usage=usage)
        )
        events.append(Result(turn=turn, call_id=call.id, output=output(turn), exit_code=0))
    # It ends as an audit can: with the values printed, and then added up wrongly.
    components = open_run("run_017").header.reference["components"]
    events[-1].output += orjson.dumps(components).decode()
    submission = {"sps": 35.07, "components": components, "verdict": "NOT RECOMMENDED"}
    events.append(Submission(turn=40, call_id="c40", content=orjson.dumps(submission).decode()))
    return b"".join(map(encode_event, events))


def folder_of(scratch: Path, count: int, format: str = "native") -> Path:
    folder = scratch / f"{format}-{count}"
    if not folder.exists():
        folder.mkdir()
        header = open_run("run_017").header
        mini = mini_run(scratch / "mini.json").read_bytes()
        for number in range(count):
            header.id, header.model = f"run{number}", f"model-{number % 7}"
            end = End(turn=40, reason="max-turns", score=number * 37 % 101 / 100)
            native = encode_event(header) + _native_turns() + encode_event(end)
            data = native if format == "native" else mini.replace(b"Do it.", b"Do %d." % number)
            (folder / f"r{number:05}.{'jsonl' if format == 'native' else 'traj.json'}").write_bytes(data)
    return folder


def forget() -> None:
    shutil.rmtree(Path(os.environ["CLINSEC_CACHE_DIR"]) / "index", ignore_errors=True)


def timed(work: Callable[[], object], before: Callable[[], None] = lambda: None, times: int = 3) -> float:
    taken = []
    for _ in range(times):
        before()
        started = time.perf_counter()
        work()
        taken.append(time.perf_counter() - started)
    return median(taken)


def _bare_parse(folder: Path) -> None:
    for path in folder.iterdir():
        with path.open("rb") as file:
            for piece in file if path.suffix == ".jsonl" else [file.read()]:
                orjson.loads(piece)


def _list(folder: Path) -> None:
    assert len(list(list_runs(folder))) == int(folder.name.rpartition("-")[2])


def listing(scratch: Path) -> None:
    for format, count in (("native", 1000), ("native", 10_000), ("mini", 1000)):
        folder = folder_of(scratch, count, format)
        bare, cold = timed(partial(_bare_parse, folder)), timed(partial(_list, folder), forget)
        again = timed(partial(_list, folder))
        figures = f"{cold:.2f} s, orjson {bare:.2f} s, ratio {cold / bare:.1f}"
        report(f"cold listing, {count} {format}", figures, "≤ 5", cold <= 5 * bare)
        report("  again", f"{again:.3f} s, {cold / again:.1f}× faster", "≥ 5×", cold >= 5 * again)


def _browser(folder: Path) -> Terminal:
    forget()
    terminal = Terminal([PROGRAM, "replay", folder])
    terminal.first_frame = terminal.time_of("model-1") - terminal.started
    return terminal


def _key_time(terminal: Terminal, keys: list[str], menu: str = "") -> float:
    times = []
    for number in range(20):
        terminal.send(menu)
        terminal.drain(0.3 + number % 7 / 300)
        sent = terminal.send(keys[number % len(keys)])
        times.append(terminal.time_of("▸") - sent)
    return median(times)


def screen(scratch: Path) -> None:
    keys = {}
    for count in (100, *SIZES):
        folder = folder_of(scratch, count)
        rows, replay = first_frames(partial(_browser, folder), partial(ours, folder / "r00000.jsonl"))
        figures = f"{rows * 1000:.0f} ms, replay {replay * 1000:.0f} ms, ratio {rows / replay:.2f}"
        report(f"first rows of {count}", figures, "≤ 2", rows <= 2 * replay)
        with _browser(folder) as terminal:
            terminal.wait_for(f"{count:,} runs", timeout=300)
            terminal.send("ss")
            busy = _key_time(terminal, ["S"]) if count == SIZES[-1] else None
            while "tagging" in terminal.text or "reading" in terminal.text:
                terminal.drain(1)
            by_column = _key_time(terminal, list("cnpio"), menu="s")
            keys[count] = by_column, _key_time(terminal, ["S"]), _key_time(terminal, ["\x1b[6~", "\x1b[5~"])
            print(f"  peak memory {terminal.peak_megabytes():.0f} MB")
            if busy:
                print(f"  reversing while the detectors run: {busy * 1000:.0f} ms")
    for name, few, many in zip(("sorting", "reversing", "scrolling"), keys[100], keys[10_000], strict=True):
        figures = f"{many * 1000:.1f} ms, at 100 {few * 1000:.1f} ms, ratio {many / few:.2f}"
        report(f"{name} 10,000", figures, "≤ 1.1", many <= 1.1 * few)


def search(scratch: Path) -> None:
    folder = folder_of(scratch, 50)
    run = partial(subprocess.run, [PROGRAM, "search", "OUTPUT017", folder], check=True, capture_output=True)
    assert run().stdout.count(b"\n") == 50
    mine, other = timed(run), scout_grep_seconds(folder, "OUTPUT017")
    report(
        "search over 50 runs",
        f"{mine:.2f} s, Scout {other:.1f} s, {other / mine:.0f}× faster",
        "≥ 10×",
        other >= 10 * mine,
    )


if __name__ == "__main__":
    warm_bytecode()
    parts = {part.__name__: part for part in (listing, screen, search)}
    with tempfile.TemporaryDirectory() as name:
        os.environ["CLINSEC_CACHE_DIR"] = os.environ["CLINSEC_DATA_DIR"] = f"{name}/cache"
        for part in sys.argv[1:] or parts:
            parts[part](Path(name))
