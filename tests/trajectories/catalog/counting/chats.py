"""Message lists for tests, and what the commands say of them."""

import json
import shutil
from pathlib import Path

CASES = Path(__file__).parent / "cases"


def case(name):
    """A copy in the working folder."""
    copy = shutil.copytree if (CASES / name).is_dir() else shutil.copy
    return Path(copy(CASES / name, name))


def chat(*texts, **facts):
    """The texts are the user's and the model's in turn."""
    roles = ["user", "assistant"] * len(texts)
    return {**facts, "messages": [{"role": r, "content": t} for r, t in zip(roles, texts, strict=False)]}


def write(path, *records):
    (path := Path(path)).parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def printed(do, *arguments):
    return json.loads(do(*arguments, "--json").stdout)


def rates(do, *arguments):
    return [(row["completed"], row["runs"]) for row in printed(do, "report", *arguments)["models"]]


def address(do, path, index):
    run = printed(do, "show", path)["runs"][index]
    return f"{run['path']}#{run['id']}"


def notes(do, *paths):
    """For each run, the notes of its labels, and how many are detached."""
    return [
        ([tag["evidence"] for tag in run["tags"] if tag["source"] == "manual"], len(run["detached"]))
        for run in printed(do, "tag", *paths)["runs"]
    ]


def label(do, target, note="mine", *more):
    do("annotate", target, "--tag", "false-success", "--note", note, *more)
