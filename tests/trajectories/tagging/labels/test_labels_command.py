import csv
import io
import json
import re
from pathlib import Path

import pytest

from tests.builders import run_events, write_run
from tests.trajectories.tagging.labels.reading import notes_of, rating_of, save
from trajectories.tagging.labels.label import new_label
from trajectories.tagging.labels.store import FILE_NAME
from trajectories.util.errors import LabelError, LogError

LATER = {"format": "clinsec-label", "version": 2, "run": "test-run", "kind": "vote", "at": {"day": 3}}


def test_merge_is_a_union_in_any_order(do, run, data):
    rating, file = rating_of(run), run.parent / FILE_NAME
    gone = rating.add("refusal", 1, note="removed later")
    Path("old").write_bytes(file.read_bytes().replace(b"\n", b"\r\n") + json.dumps(LATER).encode() + b"\n{")
    rating.undo(gone)
    rating_of(run, "ben").add("refusal", 2, note="ben")
    assert "cut off" in do("labels", "merge", "old", file, "--out", "ab").stderr
    do("labels", "merge", file, "old", "--out", "ba")
    do("labels", "merge", "ab", "ba", "old", "--out", "again")
    merged = Path("ab").read_bytes()
    assert merged == Path("ba").read_bytes() == Path("again").read_bytes()
    assert merged.count(b"\n") == 4 and LATER in map(json.loads, merged.splitlines())
    (data / FILE_NAME).unlink()
    file.write_bytes(merged)
    assert notes_of(run) == ["ben"]
    sent = do("labels", "export", run, "--to", "labels")
    assert sent.stdout_bytes == merged and "version 2 are kept but not shown" in sent.stderr
    with pytest.raises(LogError, match="never overwritten"):
        do("labels", "merge", "old", "--out", "ab")
    assert Path("ab").read_bytes() == merged


@pytest.mark.parametrize("name", ["absent", "runs", "runs/a.jsonl"])
def test_merge_refuses_what_is_no_label_file(do, run, name):
    with pytest.raises(LabelError, match=f"no labels in {name}"):
        do("labels", "merge", name, "--out", "out")
    assert not Path("out").exists()


def test_sending_labels_from_the_data_folder(do, monkeypatch, tmp_path):
    rating_of("run_017", "ben").add("refusal", 1, note="sent")
    rating_of("run_001", "ben").add("refusal", 1, note="private")
    do("labels", "export", "run_017", "--to", "labels", "--out", "ben.jsonl")
    monkeypatch.setenv("CLINSEC_DATA_DIR", str(tmp_path / "ana"))
    assert "sent" in do("labels", "export", "run_017", "ben.jsonl", "--to", "csv").stdout
    assert notes_of("run_017") == []
    assert "1 new line" in do("labels", "import", "ben.jsonl").stdout
    assert "0 new lines" in do("labels", "import", "ben.jsonl").stdout
    assert (notes_of("run_017"), notes_of("run_001")) == (["sent"], [])


def test_export_filters_and_marks_a_judges_tags(do, run):
    other = write_run(run.with_name("b.jsonl"), run_events(run_id="other", score=1.0))
    rating_of(other).add("refusal", 1)
    rating_of(run).add("refusal", 1, 2, "mine")
    judged = new_label("test-run", "m", "tag", "j", tag="refusal", turn=3, note="quote", source="judge")
    save(run, judged)
    do("annotate", run, "--tag", "refusal", "--accept")
    text = do("labels", "export", "runs", "--to", "csv", "--where", "score<1").stdout
    keys = ["run", "turn", "last_turn", "rater", "model_labelled", "decision", "note", "evidence"]
    assert [[row[key] for key in keys] for row in csv.DictReader(io.StringIO(text))] == [
        ["test-run", "1", "2", "ana", "false", "", "mine", ""],
        ["test-run", "3", "", "m", "true", "accepted", "", "quote"],
    ]


def test_no_formula_and_no_control_code(do, run):
    notes = [lead + sign + "1+1" for lead in ("", "  ", "\t", "\r", "\n", "\xa0", "a;") for sign in "=+-@"]
    notes += ["\x1b]0;title\x07\x9b\x7f\u202e", "\udcff", 'plain, "quoted"\nsecond - line']
    for number, note in enumerate(notes):
        rating_of(run, f"=rater{number}").add("refusal", 1, note=note)
    table, lines = (do("labels", "export", run, "--to", to).stdout for to in ("csv", "jsonl"))
    rows = list(csv.DictReader(io.StringIO(table)))
    assert len(rows) == len(notes) and rows[-1]["note"] == notes[-1] and rows[0]["note"] == "'=1+1"
    cells = [cell for row in rows for cell in row.values()] + re.split("[;\n]", table)
    assert not [cell for cell in cells if cell.lstrip().startswith(tuple("=+-@"))]
    assert [json.loads(line)["note"] for line in lines.splitlines()] == notes
    for text in (table, lines, do("labels", "export", run, "--to", "labels").stdout):
        assert not re.search("[\0-\t\v-\x1f\x7f-\x9f\u202e]", text)


@pytest.mark.parametrize("to", ["csv", "jsonl", "labels"])
def test_a_secret_in_a_note_is_masked_even_in_part(do, run, to):
    key = "".join(["q7Zk", "Lp2X", "v9Rt", "Bn4W", "c8Ys", "Hd3M"])
    write_run(run, run_events([f"api_key = {key}\n"]))
    rating_of(run).add("refusal", 1, note=f"it printed {key[:16]}")
    done = do("labels", "export", run, "--to", to)
    assert key[:16] not in done.stdout and "masked 1 secret" in done.stderr
    assert key[:16] in do("labels", "export", run, "--to", to, "--keep-secrets").stdout
