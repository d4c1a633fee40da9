"""Batches against a loopback provider of 1 s a reply: python -m benchmarks.batch [speed-up] [thousand]"""

import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.common import PROGRAM, report, warm_bytecode
from engine.batch.ledger import read_status
from sps_reference.variants import prepare
from tests.engine.providers.server import ModelServer, Say
from trajectories.catalog.entries import list_runs

TURNS = 5


def respond(request) -> Say:
    time.sleep(1)
    turn = 1 + sum(message["role"] == "tool" for message in request.body["messages"])
    return Say("Done.") if turn == TURNS else Say("Next.", ["ls | wc -l"])


def batch(scratch: Path, url: str, runs: int, concurrency: int) -> tuple[float, dict[int, float]]:
    """Seconds, and the process's megabytes by how many runs were done."""
    folder, plan = scratch / f"{runs}-{concurrency}", scratch / "plan.toml"
    model = f'{{model = "compatible:tiny", base_url = "{url}"}}'
    plan.write_text(f'models = [{model}]\nvariants = ["baseline"]\nrepeats = {runs}\nsandbox = "bubblewrap"')
    command = [PROGRAM, "batch", plan, "--out", folder, "--concurrency", str(concurrency)]
    started, memory = time.perf_counter(), {}
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            resident = re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
            if resident and (status := read_status(folder)):
                memory[status.count("done")] = int(resident[1]) * 1024 / 1e6
            time.sleep(0.1)
    seconds = time.perf_counter() - started
    found = [entry.summary for entry in list_runs(folder)]
    assert process.returncode == 0 and len({run.cell for run in found}) == len(found) == runs
    assert all((run.turns, run.stop_reason) == (TURNS, "final-reply") for run in found)
    return seconds, memory


if __name__ == "__main__":
    warm_bytecode()
    prepare("baseline")
    wanted = sys.argv[1:] or ["speed-up", "thousand"]
    with tempfile.TemporaryDirectory() as name, ModelServer(respond) as server:
        server.socket.listen(128)
        if "speed-up" in wanted:
            together, one_by_one = (batch(Path(name), server.url, 54, at_once)[0] for at_once in (16, 1))
            figures = f"{together:.1f} s, one by one {one_by_one:.0f} s, {one_by_one / together:.1f}× sooner"
            report("54 runs, 16 at once", figures, "≥ 10×", one_by_one >= 10 * together)
        if "thousand" in wanted:
            seconds, memory = batch(Path(name), server.url, 1000, 16)
            early, late = (max(mb for done, mb in memory.items() if done <= most) for most in (200, 1000))
            figures = f"none lost in {seconds:.0f} s; peak {early:.0f} MB by run 200, {late:.0f} MB by 1,000"
            report("1,000 runs", figures, "≤ 1.1×", late <= 1.1 * early)
