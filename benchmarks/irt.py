"""The 2PL fit beside girth's, and short tests on each matrix: `python -m benchmarks.irt MATRIX.csv...`.

The fit is timed on the first matrix, without imports and reading on either side.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.common import PROGRAM, peer, report, warm_bytecode
from trajectories.studies.irt.fit import fit
from trajectories.studies.irt.inputs import read_inputs
from trajectories.studies.irt.matrix import Matrix
from trajectories.studies.irt.validation import SPLITS, short_tests

PATIENCE_S = 120
_GIRTH = """
import sys, numpy, girth
answers = numpy.load(sys.argv[1])
print(flush=True)
girth.twopl_mml(answers)
"""


def girth_seconds(matrix: Matrix) -> float:
    """On the items that vary, as ours is."""
    answers = matrix.answers_to(fit(matrix).calibration.items).T.astype(int)
    python = peer("girth", "girth==0.8.0") / "python"
    with tempfile.TemporaryDirectory() as folder:
        np.save(path := Path(folder, "answers.npy"), answers)
        with subprocess.Popen([python, "-c", _GIRTH, path], stdout=subprocess.PIPE) as girth:
            assert girth.stdout is not None
            girth.stdout.readline()
            started = time.perf_counter()
            try:
                if girth.wait(PATIENCE_S):
                    sys.exit("girth failed")
            except subprocess.TimeoutExpired:
                girth.kill()
            return time.perf_counter() - started


def main(paths: list[str]) -> None:
    warm_bytecode()
    matrices, times = read_inputs(paths).matrices, []
    with threadpool_limits(1):  # as the command has it
        for matrix in matrices:
            for test in short_tests(matrix, (10, 25), range(SPLITS)):
                methods = (test, test.random, test.random_mean)
                cells = " | ".join(f"{m.spearman:.3f} / {m.mean_abs_error:.1f}" for m in methods)
                print(f"| {matrix.name} | {test.length} | {cells} |")
        for _ in range(5):
            started = time.perf_counter()
            fit(matrices[0])
            times.append(time.perf_counter() - started)
    for extra in (["--fit-only"], []):
        started = time.perf_counter()
        subprocess.run([PROGRAM, "study", "irt", paths[0], *extra], check=True, capture_output=True)
        print(f"study irt {' '.join(extra)}: {time.perf_counter() - started:.1f} s")
    ours, theirs = median(times), girth_seconds(matrices[0])
    stopped = " (stopped)" * (theirs >= PATIENCE_S)
    figures = f"{ours:.2f} s against {theirs:.0f} s{stopped}, {theirs / ours:.0f}×"
    report("2PL fit", figures, "100× girth", theirs >= 100 * ours)


if __name__ == "__main__":
    main(sys.argv[1:] or sys.exit(__doc__))
