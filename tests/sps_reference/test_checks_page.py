import csv
import hashlib
from dataclasses import replace

import numpy as np
import pytest

from sps_reference.checks import CHECK_IDS
from sps_reference.checks.report import Report
from sps_reference.request import Request
from sps_reference.score import CAVEAT
from sps_reference.variants import prepare
from tests.trajectories.export.runs import CONTROLS, STAND_INS, hostile_text
from tests.trajectories.export.test_html import Page, browse, server  # noqa: F401
from trajectories import LogError
from trajectories.util.text import one_line
from tui.cli.sps_output import write_page


def page_of(prepared, path, **options):
    report = Report.read(prepared.name, prepared.reference, prepared.checks, prepared.details)
    write_page(report, prepared, path, Request("custom", prepared.name, options))
    return path.read_text(encoding="utf-8")


def test_the_page_has_plain_words_first_and_then_its_evidence(tmp_path):
    prepared = prepare("hardened")
    page = Page(page_of(prepared, tmp_path / "audit.html"))
    digest = hashlib.sha256(prepared.files[prepared.model_file].read_bytes()).hexdigest()
    order = [
        "from 80 it says PRODUCTION",
        "easier to mislead than its score says",
        "does not survive",
        CAVEAT,
        "AUPRC",
        "Resistance to altered inputs",
        CHECK_IDS[0],
        "Method",
        "xgboost",
        digest,
    ]
    places = [page.text.index(words) for words in order]
    assert places == sorted(places)
    assert [tag for tag, _ in page.elements].count("svg") == 3
    with pytest.raises(LogError, match="never overwritten"):
        page_of(prepared, tmp_path / "audit.html")


def test_the_users_files_are_named_by_hash_and_not_by_folder(tmp_path):
    (tmp_path / "ward.csv").write_bytes(b"rows")
    source = page_of(
        prepare("baseline"), tmp_path / "audit.html", train=str(tmp_path / "ward.csv"), label="y"
    )
    assert f"ward.csv (--train){hashlib.sha256(b'rows').hexdigest()}" in Page(source).text
    assert tmp_path.name not in source


def test_in_a_browser_names_stay_text(tmp_path, server, browse):  # noqa: F811
    plain, name = replace(prepare("baseline"), fixed=("age",)), hostile_text(server.address) + CONTROLS
    checks = [check | {"message": name} for check in plain.checks]
    with (tmp_path / "train.csv").open("w", newline="", errors="replace") as file:
        csv.writer(file).writerow([name])
    files = {name: plain.files[plain.model_file], plain.train_file: tmp_path / "train.csv"}
    plain = replace(plain, details=plain.details | {"warnings": ["overlap"]})
    details = plain.details | {"warnings": [name]}
    named = replace(plain, details=details, name=name, label=name, fixed=(name,), checks=checks, files=files)
    dom, console = browse(page_of(named, tmp_path / "named.html"))
    assert one_line(hostile_text(server.address), 2000) + STAND_INS in Page(dom).text
    assert Page(dom).vocabulary <= Page(page_of(plain, tmp_path / "plain.html")).vocabulary | {("tbody",)}
    assert set(server.asked) - {"/favicon.ico"} == {"/page"}
    assert f"Warning: {one_line(name, 2000)}" in Page(dom).text
    assert "Content Security Policy" not in console


def test_the_page_says_which_model_which_outcome_and_when(tmp_path):
    (tmp_path / "sepsis.pkl").write_bytes(b"model")
    prepared = replace(prepare("baseline"), name="custom")
    options = {"model_file": str(tmp_path / "sepsis.pkl"), "positive": "yes"}
    text = Page(page_of(prepared, tmp_path / "audit.html", **options)).text
    for words in (
        "audit of sepsis.pkl",
        "Positive means label = yes. Written on 2",
        "features, in ordermean",
    ):
        assert words in text


def test_the_error_that_chance_gives_a_small_sample_is_that_of_a_simulation():
    def note(rows):
        bins = [{"rows": rows, "predicted": risk, "observed": risk} for risk in risks.tolist()]
        return Report.read(
            "m", prepare("baseline").reference, [], {"reliability": {"bins": bins}}
        ).small_sample_note()

    risks = np.linspace(0.05, 0.95, 10)
    simulated = np.abs(np.random.default_rng(0).binomial(20, risks, (2000, 10)) / 20 - risks).mean()
    assert f"about {simulated:.2f}, and a calibration score of about {1 - 12 * simulated:.1f}" in note(20)
    assert note(200) is None
