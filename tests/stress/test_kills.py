"""SIGKILL at seeded moments. STRESS_KILLS sets how many."""

import json
import os
import random
import subprocess
import time

from tests.engine.live.conftest import PROGRAM, events_of
from tests.stress.conftest import TURNS
from trajectories import open_run
from trajectories.events import Reply
from trajectories.tagging.labels.files import read_labels
from trajectories.tagging.labels.store import FILE_NAME
from trajectories.util.folders import data_folder

KILLS = int(os.environ.get("STRESS_KILLS", "1"))


def kill_after(moment, seconds, *arguments, cwd):
    """Returns all that it had said."""
    with subprocess.Popen(
        [*PROGRAM, *arguments], cwd=cwd, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as process:
        while not moment() and process.poll() is None:
            time.sleep(0.001)
        time.sleep(seconds)  # the random part
        process.kill()
        return process.stdout.read()


def turns_in(path):
    return [reply.turn for reply in events_of(open_run(path), Reply)]


def test_a_run_keeps_every_turn_that_it_announced(cli, model, tmp_path, temporary_files, wait_until):
    chance = random.Random(1)
    for number in range(KILLS):
        path = tmp_path / f"{number}.jsonl"
        run = ["run", "--model", "compatible:tiny", "--variant", "baseline", "--out", path, *model]
        said = kill_after(
            lambda path=path: path.exists() and path.stat().st_size,
            chance.uniform(0, 0.4),
            *run,
            cwd=tmp_path,
        )
        assert len(turns_in(path)) >= said.count("\nturn ")
        if open_run(path).summary().stop_reason is None:
            cli("resume", path, *model)
        assert turns_in(path) == list(range(1, TURNS + 1))
        assert open_run(path).summary().stop_reason == "final-reply"
    wait_until(lambda: not list(temporary_files.glob("clinsec-local-*/home/*")))


def test_a_batch_ends_with_one_result_a_cell_and_pays_once_for_what_it_recorded(cli, server, model, tmp_path):
    chance, cells, at_once = random.Random(2), 2 * KILLS, 2
    (tmp_path / "plan.toml").write_text(
        f'models = [{{model = "compatible:tiny", base_url = "{server.url}"}}]\nvariants = ["baseline"]\n'
        f'repeats = {cells}\nconcurrency = {at_once}\nsandbox = "local"'
    )
    batch = ["batch", "plan.toml", "--out", "runs"]
    for _ in range(KILLS):
        asked = len(server.requests)
        kill_after(
            lambda asked=asked: len(server.requests) > asked, chance.uniform(0, 0.2), *batch, cwd=tmp_path
        )
    status = json.loads(cli(*batch, "--json").stdout)
    assert [cell["state"] for cell in status["cells"]] == ["done"] * cells
    recorded = [turns_in(path) for path in (tmp_path / "runs").glob("*.jsonl") if path.stat().st_size]
    assert recorded == [list(range(1, TURNS + 1))] * cells
    assert (
        len(server.requests) <= cells * TURNS + KILLS * at_once
    )  # only replies in flight are asked for again


def test_an_import_that_is_killed_and_repeated_gives_each_label_once(cli, tmp_path):
    cli("annotate", "run_017", "--tag", "false-success", "--note", "x" * 2000)
    store, chance = data_folder() / FILE_NAME, random.Random(3)
    label, count = json.loads(store.read_text()), 2000
    for number in range(KILLS):
        labels = (label | {"id": f"{number}-{n}", "subject": f"{number}-{n}"} for n in range(count))
        (tmp_path / "theirs.jsonl").write_text("".join(json.dumps(label) + "\n" for label in labels))
        size = store.stat().st_size
        command = ["labels", "import", "theirs.jsonl"]
        kill_after(
            lambda size=size: store.stat().st_size > size, chance.uniform(0, 0.001), *command, cwd=tmp_path
        )
        cli(*command)
    ids = [label.id for label in read_labels(store)[0]]
    assert len(ids) == len(set(ids)) == 1 + KILLS * count
