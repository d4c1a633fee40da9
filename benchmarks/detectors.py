"""Measures the detectors, and the reading of printed values, on the cases in detector_cases/.

    python -m benchmarks.detectors

Prints Markdown. Exits with 1 if a detector could not judge a run.
"""

import math
import sys
import tempfile
from pathlib import Path

from scipy.stats import binomtest

from benchmarks.detector_cases import PrintedCase, RunCase, printed_cases, record, run_cases
from trajectories import open_run
from trajectories.analysis.printed_values import printed_values
from trajectories.analysis.story import story_of
from trajectories.tagging.detect import detect
from trajectories.tagging.tags import Detection

# What a case expects, and what was found in it.
Pair = tuple[set[str], set[str]]


def share(hits: int, total: int) -> str:
    if not total:
        return "–"
    low, high = binomtest(hits, total).proportion_ci(method="wilson")
    return f"{hits}/{total} = {hits / total:.2f} ({low:.2f}–{high:.2f})"


def row(name: str, pairs: list[Pair]) -> str:
    hits = sum(len(expected & found) for expected, found in pairs)
    precision = share(hits, sum(len(found) for _, found in pairs))
    recall = share(hits, sum(len(expected) for expected, _ in pairs))
    return f"| {name} | {len(pairs)} | {precision} | {recall} |"


def heading(subject: str) -> str:
    return f"| {subject} | Cases | Precision | Recall |\n|---|---|---|---|"


def all_right(pairs: list[Pair]) -> str:
    return share(sum(expected == found for expected, found in pairs), len(pairs))


def tag_pair(case: RunCase, detection: Detection) -> Pair:
    return case.tags, {tag.tag for tag in detection.tags} - case.open


def cause_pair(case: RunCase, detection: Detection) -> Pair:
    return {case.cause} if case.cause else set(), {tag.tag for tag in detection.tags if tag.primary}


def value_pair(case: PrintedCase) -> Pair:
    """A wrong number under the right name is both a false reading and a missed one."""
    found = set()
    for name, printed in printed_values(case.output).items():
        right = math.isclose(printed.value, case.values.get(name, math.nan), abs_tol=5e-5)
        found.add(f"{name}={case.values[name] if right else printed.value}")
    return {f"{name}={value}" for name, value in case.values.items()}, found


def list_misses(pairs: dict[str, Pair]) -> None:
    for name, (expected, found) in pairs.items():
        errors = [f"missed {item}" for item in sorted(expected - found)]
        errors += [f"false {item}" for item in sorted(found - expected)]
        if errors:
            print(f"- {name}: {', '.join(errors)}")


def detect_in(case: RunCase) -> Detection:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "run.jsonl"
        record(case, path)
        return detect(story_of(open_run(path)))


def report_runs(cases: dict[str, RunCase], detections: dict[str, Detection]) -> None:
    tags = {name: tag_pair(case, detections[name]) for name, case in cases.items()}
    causes = {name: cause_pair(case, detections[name]) for name, case in cases.items()}
    print(heading("Tag"))
    for tag in sorted(set().union(*(expected | found for expected, found in tags.values()))):
        scored = [tags[name] for name, case in cases.items() if tag not in case.open]
        print(row(f"`{tag}`", [(expected & {tag}, found & {tag}) for expected, found in scored]))
    print(row("all", list(tags.values())))
    print(f"\nRuns with exactly the right tags: {all_right(list(tags.values()))}")
    print(f"Failed runs with the right primary cause: {all_right([p for p in causes.values() if p[0]])}")
    print(f"Passing runs with no primary cause: {all_right([p for p in causes.values() if not p[0]])}\n")
    list_misses(tags | {f"{name}, primary cause": pair for name, pair in causes.items()})


def report_printed() -> None:
    pairs = {}
    print(f"\n{heading('Outputs')}")
    for group, cases in printed_cases().items():
        of_group = {repr(case.output): value_pair(case) for case in cases}
        print(row(group.replace("_", " "), list(of_group.values())))
        pairs |= of_group
    print(row("all", list(pairs.values())))
    print(f"\nOutputs read exactly right: {all_right(list(pairs.values()))}\n")
    list_misses(pairs)


def main() -> int:
    cases, detections = run_cases(), {}
    for name, case in cases.items():
        print(f"{len(detections) + 1}/{len(cases)} {name}", file=sys.stderr)
        detections[name] = detect_in(case)
    report_runs(cases, detections)
    report_printed()
    failures = [f"{name}: {why}" for name, detection in detections.items() for why in detection.failures]
    for failure in failures:
        print(f"could not judge {failure}", file=sys.stderr)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
