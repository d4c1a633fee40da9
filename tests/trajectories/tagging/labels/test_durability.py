"""No label is lost: real processes, real files."""

import ctypes
import gzip
import os
import random
import resource
import shutil
import signal
import subprocess
import sys
import time
from contextlib import ExitStack

import pytest

from tests.builders import encoded, run_events, write_run
from tests.trajectories.tagging.labels.reading import labels_of, notes_of, rating_of, tags_of
from trajectories.tagging.labels.files import read_labels
from trajectories.tagging.labels.store import FILE_NAME
from trajectories.tagging.taxonomy import load_taxonomy
from trajectories.util.errors import LabelError

# Prints each note once it is confirmed.
RATER = """
import sys
from trajectories import open_run
from trajectories.tagging.labels.rating import Rating
from trajectories.tagging.labels.store import LabelStore
from trajectories.tagging.taxonomy import add_tag

path, name, count = sys.argv[1:]
run, store = open_run(path), LabelStore()
print("ready", flush=True)
sys.stdin.readline()
add_tag(f"by-{name}", name)
Rating(store, run, "shared-login").add("error-loop", 1, note="same")
for turn in range(1, int(count) + 1):
    Rating(store, run, name).add("refusal", turn, note=f"{name}-{turn} " + "x" * 5000)
    print(f"{name}-{turn}", flush=True)
"""


@pytest.fixture
def raters(run):
    """Eight processes that start to write at the same moment."""
    write_run(run, run_events(["ok"] * 1000))
    with ExitStack() as stack:

        def start(count):
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
            commands = ([sys.executable, "-c", RATER, run, f"r{n}", str(count)] for n in range(8))
            children = [stack.enter_context(subprocess.Popen(command, **pipes)) for command in commands]
            for child in children:
                stack.callback(child.kill)
            assert [child.stdout.readline() for child in children] == ["ready\n"] * 8
            for child in children:
                child.stdin.close()
            return children

        yield start


def test_eight_raters_at_once(run, data, raters):
    assert [child.wait() for child in raters(15)] == [0] * 8
    expected = ["same", *(f"r{n}-{turn}" for n in range(8) for turn in range(1, 16))]
    assert sorted(note.split()[0] for note in notes_of(run)) == sorted(expected)
    for folder in (run.parent, data):
        labels, problems = read_labels(folder / FILE_NAME)
        assert (len(labels), problems) == (8 * 16, [])
    assert load_taxonomy().keys() >= {f"by-r{n}" for n in range(8)}


def test_what_was_confirmed_survives_sigkill(run, raters):
    chance, confirmed = random.Random(5), []
    for child in raters(1000):
        confirmed.append(child.stdout.readline().strip())
        time.sleep(chance.uniform(0, 0.05))  # the random moment
        child.kill()
        assert child.wait() == -signal.SIGKILL
        confirmed += [line.strip() for line in child.stdout if line.endswith("\n")]
    rating_of(run).add("refusal", 1, note="after")
    assert {note.split()[0] for note in notes_of(run)} >= {*confirmed, "after"}


def test_a_line_torn_at_any_byte_costs_no_other(run):
    rating, file = rating_of(run), run.parent / FILE_NAME
    rating.add("refusal", 1, note="before é")
    line = file.read_bytes()
    for cut in range(1, len(line) - 1, 7):
        file.write_bytes(line + line[:cut])
        rating.add("refusal", 2, note="after")
        labels, problems = read_labels(file)
        assert ([label.note for label in labels], len(problems)) == (["before é", "after"], 1)


def test_a_disk_that_fills_in_mid_line(run, cli):
    rating_of(run).add("refusal", 1, note="before")
    file = run.parent / FILE_NAME
    before = file.read_bytes()

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(before) + 40,) * 2)

    # Python would leave cut-off bytecode behind.
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    done = cli("annotate", run, "--tag", "error-loop", preexec_fn=limit, env=environment, code=1)
    assert (done.stdout, done.stderr) == ("", f"error: not saved: cannot write to {file}: File too large\n")
    assert file.read_bytes() == before and notes_of(run) == ["before"]


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="no /dev/full")  # noqa: PTH110
def test_a_full_data_folder(run, data, do):
    (data / FILE_NAME).symlink_to("/dev/full")
    with pytest.raises(LabelError, match=r"not saved.*No space left"):
        rating_of("run_017").add("refusal", 1)
    assert "No space left" in do("annotate", run, "--tag", "refusal", "--note", "beside").stderr
    assert notes_of(run) == ["beside"]


def _obey_permissions():
    """Root gives up CAP_DAC_OVERRIDE, and is then bound by a file's mode like anyone."""
    if os.geteuid() == 0 and sys.platform == "linux":
        ctypes.CDLL(None).prctl(24, 1, 0, 0, 0)  # PR_CAPBSET_DROP


@pytest.fixture
def unprivileged(cli, tmp_path):
    (probe := tmp_path / "probe").touch(0o444)
    if (
        subprocess.run(["cp", __file__, probe], preexec_fn=_obey_permissions, capture_output=True).returncode
        == 0
    ):
        pytest.skip("this user can write to read-only files, and cannot give that up")
    return lambda *arguments, **options: cli(*arguments, preexec_fn=_obey_permissions, **options)


def test_a_read_only_folder(run, data, unprivileged):
    run.parent.chmod(0o555)
    assert str(data) in unprivileged("annotate", run, "--tag", "refusal", "--note", "kept").stdout
    assert notes_of(run) == ["kept"] and list(run.parent.iterdir()) == [run]
    (data / FILE_NAME).chmod(0o444)
    data.chmod(0o555)
    assert "not saved" in unprivileged("annotate", run, "--tag", "error-loop", code=1).stderr


def test_a_colleagues_unwritable_file_does_not_hide_my_labels_from_them(run, data, unprivileged):
    rating_of(run, "ben").add("refusal", 1, note="ben")
    (run.parent / FILE_NAME).chmod(0o444)
    unprivileged("annotate", run, "--tag", "refusal", "--note", "ana")
    shutil.rmtree(data)
    assert notes_of(run) == ["ana", "ben"]


def test_a_run_that_is_renamed_or_moved(run, data, tmp_path):
    rating = rating_of(run)
    rating.add("refusal", 3, note="before")
    renamed = run.rename(run.with_name("b.jsonl"))
    rating.add("refusal", 1, note="while open")
    assert notes_of(shutil.copy(renamed, tmp_path)) == ["before", "while open"]
    shutil.rmtree(data)
    assert notes_of(run.parent.rename(tmp_path / "sent") / "b.jsonl") == ["before", "while open"]


def test_a_growing_run(run):
    whole, start = encoded(run_events()), len(encoded(run_events()[:4])) + 20
    run.write_bytes(whole[:start])
    rating = rating_of(run)
    rating.add("refusal", 1)
    with pytest.raises(LabelError, match="has 1 turn"):
        rating.add("refusal", 3)
    with run.open("ab") as file:
        file.write(whole[start:])
    rating.add("refusal", 3)
    assert [tag.turn for tag in tags_of(run)] == [1, 3]


@pytest.mark.parametrize(
    "save",
    [
        lambda data: b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n"),
        lambda data: data.replace(b"\n", b"\r"),
        lambda data: data.decode().encode("utf-16"),
        gzip.compress,
        bytes.rstrip,
        lambda data: b"<<<<<<< HEAD\n" + data.replace(b"\n", b'\n\xff{"a\n[1]\n', 1) + b"\0" * 99,
        lambda data: data.replace(b'"turn":1', b'"turn":1.0,"last_turn":null,"mood":"new"'),
    ],
    ids=["bom-crlf", "cr", "utf-16", "gzip", "no-line-end", "damaged", "pandas"],
)
def test_a_file_saved_another_way_is_read_and_added_to(run, data, save):
    rating, file = rating_of(run), run.parent / FILE_NAME
    rating.add("refusal", 1, note="é")
    rating.add("refusal", 2, note="two")
    file.write_bytes(save(file.read_bytes()))
    rating.add("refusal", 3, note="three")
    shutil.rmtree(data)
    assert sorted(label.note for label in labels_of(run)) == ["three", "two", "é"]
