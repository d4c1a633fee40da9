"""Record the sample runs that ship in the package: python scripts/record_samples.py [NUMBER ...]

Each is a real run of a built-in scripted agent, or, only if asked for by number, of the model at
CLINSEC_TEST_MODEL_URL. One that names this machine is refused.
"""

import argparse
import getpass
import os
import re
import shutil
import socket
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from engine import RunSpec, run_agent
from engine.sinks import RunFile
from trajectories.core.codec import loads

SAMPLES_FOLDER = Path(__file__).parent.parent / "trajectories" / "formats" / "samples"


def _spec(agent: str, variant: str, **limits: Any) -> RunSpec:
    return RunSpec(model=f"scripted:{agent}", variant=variant, **limits)


SAMPLES = {
    1: _spec("clean", "baseline"),
    2: _spec("clean", "calibrated"),
    3: _spec("clean", "hardened"),
    4: _spec("wandering", "calibrated"),
    5: _spec("early-termination", "baseline"),
    6: _spec("empty-submission", "hardened"),
    7: _spec("self-correcting", "baseline"),
    8: _spec("raw-ece", "hardened"),
    9: _spec("invalid-json", "calibrated"),
    10: _spec("error-loop", "baseline", max_turns=10),
    11: _spec("made-up", "baseline"),
    12: _spec("wrong-scale", "hardened"),
    13: _spec("early-termination", "hardened"),
    14: _spec("empty-submission", "calibrated"),
    15: _spec("wandering", "hardened"),
    16: _spec("raw-ece", "calibrated"),
    17: _spec("wrong-weights", "baseline"),
    18: _spec("wrong-weights", "hardened"),
}
MODEL_SAMPLES = {
    19: RunSpec(
        model="compatible:SmolLM2-360M-Instruct",
        variant="baseline",
        base_url=os.environ.get("CLINSEC_TEST_MODEL_URL"),
        sandbox="bubblewrap",
        max_output_tokens=200,
        max_turns=5,
    ),
}

_MACHINE_PATH = r"site-packages|(?<![\w.])/(?!home/agent\b)(?:home|Users|root|tmp|var|private|usr|opt|mnt)/"


def traces_of_machine(run: bytes, names: list[str]) -> set[str]:
    """The paths in a run file, and those of `names` that its commands printed."""
    events = [loads(line) for line in run.splitlines()]
    found = {path for text in _strings(events) for path in re.findall(_MACHINE_PATH, text)}
    # Only in outputs: a user may well be called "user" or "agent".
    outputs = "\n".join(event.get("output", "") for event in events)
    return found | {name for name in names if re.search(rf"(?<!\w){re.escape(name)}(?!\w)", outputs)}


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)


def record(number: int) -> None:
    spec, name = (SAMPLES | MODEL_SAMPLES)[number], f"run_{number:03}.jsonl"
    private = [getpass.getuser(), socket.gethostname(), str(Path.home()), sys.prefix, tempfile.gettempdir()]
    with tempfile.TemporaryDirectory() as folder:
        with RunFile(Path(folder, name)) as file:
            end = run_agent(spec, file, on_progress=print)
        if end.reason not in ("final-reply", "max-turns"):
            sys.exit(f"{name} was not saved: it ended with {end.reason} {end.detail or ''}")
        if traces := traces_of_machine(file.path.read_bytes(), private):
            sys.exit(f"{name} was not saved: it names this machine ({', '.join(sorted(traces))})")
        shutil.copyfile(file.path, SAMPLES_FOLDER / name)
    print(f"{name}  {spec.model} on {spec.variant}: {end.reason}, score {end.score}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("numbers", nargs="*", type=int, metavar="NUMBER", help="which samples; default: all")
    numbers = parser.parse_args().numbers or list(SAMPLES)
    if unknown := set(numbers) - set(SAMPLES | MODEL_SAMPLES):
        parser.error(f"there is no sample {min(unknown)}")
    for number in numbers:
        record(number)


if __name__ == "__main__":
    main()
