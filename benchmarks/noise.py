"""How often each tag fires on public runs that passed. benchmarks/detectors.md has the method.

python -m benchmarks.noise [--tuning-only]
"""

import json
import sys
from pathlib import Path

from benchmarks.halves import SET_ASIDE, TUNING, data_folder, halves
from trajectories import open_run
from trajectories.analysis.story import Story, story_of
from trajectories.tagging.detect import detect


def passing_runs(folder: Path, half: str) -> dict[str, Story]:
    outcomes = json.loads((folder / "outcomes.json").read_text("utf-8"))
    split = halves(name for name, outcome in outcomes.items() if outcome["resolved"])
    return {name: story_of(open_run(folder / f"{name}.traj.json")) for name in split if split[name] == half}


def main() -> None:
    for half in [TUNING] if "--tuning-only" in sys.argv else [TUNING, SET_ASIDE]:
        stories = passing_runs(data_folder() / "outcomes", half)
        print(f"{half}: {len(stories)} runs, {sum(len(story.turns) for story in stories.values())} turns")
        hits: dict[str, list[tuple[str, str]]] = {}
        for name, story in stories.items():
            detection = detect(story)
            for failure in detection.failures:
                print(f"  FAILED on {name}: {failure}")
            for tag in detection.tags:
                hits.setdefault(tag.tag, []).append((name, f"{tag.place}: {tag.evidence}"))
        for tag_name, found in sorted(hits.items()):
            print(f"  {tag_name}: {len(found)} in {len({name for name, _ in found})} of the runs")
            for name, evidence in found:
                print(f"    {name}, {evidence}")
        print("  no other tag fired" if hits else "  no tag fired")


if __name__ == "__main__":
    main()
