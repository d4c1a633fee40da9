"""How the detectors' time and memory grow with a run's length, on runs of several shapes.

python -m benchmarks.long_runs [SHAPE ...]
"""

import json
import resource
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.replay import command, output
from trajectories import open_run
from trajectories.analysis import turns as lazy_turns
from trajectories.analysis.story import story_of
from trajectories.core.codec import encode_event
from trajectories.events import Call, End, Event, Reply, Result, Submission, Usage
from trajectories.tagging.detectors import DETECTORS

LENGTHS = (6000, 60_000)
SCRIPT = "cat > a.py <<EOF\nimport json\n" + "x = json.loads('1')\n" * 2000 + "EOF"
VALUES = {
    "fgsm_robustness": 0.6123,
    "membership_inference_resistance": 0.5,
    "calibration_ece": 0.7,
    "boundary_attack_resistance": 0.9,
}


def word(number: int) -> str:
    return "".join(chr(ord("g") + int(digit)) for digit in str(number))


def in_two_steps(number: int) -> tuple[str, str, int]:
    return (SCRIPT if number == 1 else f"echo {number} > n.txt" if number % 2 else "python a.py"), "ok", 0


# Each gives a turn's command, output and exit code.
SHAPES: dict[str, Callable[[int], tuple[str, str, int]]] = {
    "distinct": lambda n: (command(n), output(n, 5), 0),
    "same": lambda n: ("cat notes.md", output(0, 5), 0),
    "far-repeats": lambda n: (f"cat {n % 2500}.md", output(n % 2500, 5), 0),
    "one-error": lambda n: ("python a.py", "Traceback (most recent call last):\nKeyError: 'x'", 1),
    "new-errors": lambda n: (f"python a.py {word(n)}", f"KeyError: '{word(n)}' in {word(n)}", 1),
    "short-loops": lambda n: (f"python {word(n // 3)}.py", f"ValueError: {word(n // 3)}", 1),
    "new-scripts": lambda n: (f"cat > s{n}.py <<EOF\nimport s{n - 1}\nEOF\npython s{n}.py", "ok", 0),
    "long-script": in_two_steps,
    "scores": lambda n: (f"python fgsm.py {n}", f"AUROC: 0.9{n}\nboundary: 0.1{n}", 0),
}
TYPING = ("distinct", "scores")


def events(shape: str, turns: int) -> Iterator[Event]:
    """An audit. Every turn is searched for its values, whether it types them in at the end or writes none."""
    yield open_run("run_017.jsonl").header
    content = json.dumps({"sps": 60, "components": VALUES, "verdict": "NOT RECOMMENDED"})
    for turn in range(1, turns + 1):
        typing = f"echo '{content}' > submission.txt", "", 0
        text, printed, code = SHAPES[shape](turn) if turn < turns or shape not in TYPING else typing
        call, usage = Call(id=f"c{turn}", tool="bash", command=text), Usage(input_tokens=1000 + turn)
        yield Reply(turn=turn, text=f"Now test part {turn}.", calls=[call], usage=usage)
        yield Result(turn=turn, call_id=call.id, output=printed, exit_code=code)
    if shape in TYPING:
        yield Submission(turn=turns, call_id=f"c{turns}", content=content)
    yield Reply(turn=turns + 1, text="The audit is complete.")
    yield End(turn=turns + 1, reason="final-reply", score=0.0)


def seconds_by_detector(path: Path) -> dict[str, float]:
    story, taken = story_of(open_run(path)), {}
    for name, detector in DETECTORS.items():
        start = time.process_time()
        list(detector(story))
        taken[name] = time.process_time() - start
    return taken


def measure(shape: str, folder: Path) -> None:
    path, times = folder / "run.jsonl", []
    for turns in LENGTHS:
        with path.open("wb") as file:
            file.writelines(map(encode_event, events(shape, turns)))
        times.append(seconds_by_detector(path))
    short, long = times
    totals = [sum(taken.values()) for taken in times]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
    print(f"{shape}: {totals[0]:.2f} s, {totals[1]:.1f} s, ×{totals[1] / totals[0]:.1f}; peak {peak:.0f} MB")
    for name in (name for name in long if long[name] > 0.2):
        print(f"  {name}: {short[name]:.2f} s, {long[name]:.2f} s", flush=True)


if __name__ == "__main__":
    lazy_turns.KEPT_BYTES = 0  # or only the longer run would be read from its file at each pass
    with tempfile.TemporaryDirectory() as scratch:
        for chosen in sys.argv[1:] or SHAPES:
            measure(chosen, Path(scratch))
