"""The sandbagging checks and the identification, measured on real matrices.

python -m benchmarks.irt_misfit FOLDER

FOLDER holds matrix_*.csv, with a row for each model. benchmarks/studies.md names their sources.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from trajectories.studies.irt.fit import fit
from trajectories.studies.irt.identification import identification
from trajectories.studies.irt.matrix import Matrix
from trajectories.studies.irt.misfit_checks import flag_rates
from trajectories.studies.irt.misfit_text import identification_blocks, sandbagging_blocks
from trajectories.studies.irt.sandbagging import sandbagging
from tui.widgets.report_layout import text_lines


def read(path: Path) -> Matrix:
    table = pd.read_csv(path, index_col=0)
    return Matrix(path.stem, list(table.index), list(table.columns), table.to_numpy(dtype=float))


def rerun(matrix: Matrix, rate: float, *, borderline: bool, seed: int = 1) -> Matrix:
    """Flips at random; or, as a real rerun is likely to, mostly where the model's answer was in doubt."""
    weights = np.ones_like(matrix.answers)
    if borderline:
        calibration = fit(matrix).calibration
        chances = calibration.probabilities(calibration.abilities(matrix.answers_to(calibration.items))[0])
        expected = replace(matrix, items=calibration.items, answers=chances).answers_to(matrix.items)
        weights = np.nan_to_num(np.abs(matrix.answers - expected))
    flips = np.random.default_rng(seed).random(weights.shape) < rate * weights / weights.mean()
    return replace(matrix, answers=np.where(flips, 1 - matrix.answers, matrix.answers))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    paths = sorted(parser.parse_args().folder.glob("matrix_*.csv"))
    if not paths:
        parser.error("the folder has no matrix_*.csv")
    for matrix in map(read, paths):
        calibration = fit(matrix).calibration
        print(f"\n{matrix.name}")
        print(*text_lines(sandbagging_blocks(sandbagging(matrix, calibration, None))), sep="\n")
        print(*text_lines(identification_blocks(identification(matrix, None))), sep="\n")
        print("Simulated honest reruns: flagged by lz / shift / either; own name kept")
        for rate, borderline in ((0.03, False), (0.10, True)):
            again = rerun(matrix, rate, borderline=borderline)
            repeats = rerun(matrix, rate, borderline=borderline, seed=2).answers[:, None]
            for cohort in matrix, replace(matrix, repeats=dict(zip(matrix.models, repeats, strict=True))):
                flags = flag_rates(sandbagging(cohort, calibration, again).suspects)
                kept = sum(one.claim != "contradicted" for one in identification(cohort, again).suspects)
                print(
                    f"  {rate:>3.0%} {'borderline' if borderline else 'random':<10} flips, "
                    f"{'with' if cohort.repeats else 'no':<4} repeats: "
                    f"{flags.lz.count} / {flags.shift.count} / {flags.either.count}; "
                    f"{kept} of {len(again.models)}"
                )


if __name__ == "__main__":
    main()
