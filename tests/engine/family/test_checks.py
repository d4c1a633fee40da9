"""What is told without Docker."""

import os
import tarfile
import tempfile

import click
import msgspec
import pytest

from engine.controls import Controls
from engine.errors import EngineError, SpecError
from engine.tasks import open_task
from engine.tasks.family import preparation
from engine.tasks.family.folder import read_folder
from engine.tasks.family.needs import Grants, Resources, Setup, read_resources
from tui.cli import family_options


@pytest.fixture
def family(tmp_path):
    (folder := tmp_path / "small").mkdir()
    (folder / "small.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    return folder


def test_without_docker_nothing_is_run(spec_for, family, monkeypatch):
    def connect():
        raise EngineError("no engine answers")

    monkeypatch.setattr(preparation, "connect", connect)
    with pytest.raises(EngineError, match="only in Docker: no engine answers"):
        open_task(spec_for("main", family=family), Controls())
    assert not (family.parent / "ran").exists()


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"sandbox": "local", "base_image": None}, "only in Docker"),
        ({"instructions": "prose"}, "its own instructions"),
        ({"variant_options": {"epsilon": 1}}, "not for a task family.*epsilon"),
        ({"variant_options": {"task_env": ["TINY_KEY=secret"]}}, "set here, not TINY_KEY$"),
        ({"family": os.devnull}, "not a folder"),
        ({"family": os.path.dirname(__file__)}, r"has no family\.py"),  # noqa: PTH120
    ],
)
def test_wrong_usage(spec_for, settings, cause):
    with pytest.raises(SpecError, match=cause):
        open_task(spec_for("main", **settings), Controls())


@pytest.mark.parametrize("text", ["tasks: {1: {resources: {cpus: 3}}}", "'1': {resources: {cpus: '3'}}"])
def test_both_layouts_of_a_manifest(family, text):
    (family / "manifest.yaml").write_text(text)
    assert read_resources(read_folder(family), "1") == Resources(cpus=3)
    assert read_resources(read_folder(family), "2") == Resources()


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("manifest.yaml", "main: {resources: {gpu: {count_range: [1, 2]}}}", "a GPU"),
        ("manifest.yaml", "main: {resources: {tpus: 1}}", "unknown field `tpus`"),
        ("manifest.yaml", "main: {resources: {cpus: -1}}", "cpus"),
        ("manifest.yaml", "- main", "expected a mapping"),
        ("manifest.yaml", "main: !!python/name:os.getcwd", "cannot use small/manifest.yaml"),
        ("build_steps.json", "[]", "custom build steps"),
    ],
)
def test_files_that_are_refused(family, name, text, cause):
    (family / name).write_text(text)
    with pytest.raises(EngineError, match=cause):
        read_resources(read_folder(family), "main")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"standard_version": "1.0.0"}, r"version 1\.0\.0"),
        ({"intermediate_scoring": True}, "intermediate scoring"),
        ({"permissions": ["full_internet"]}, "full_internet; --allow-internet"),
        ({"permissions": ["telepathy"]}, "permission telepathy"),
        ({"free_bytes": 10**9}, "2 GB of storage"),
    ],
)
def test_classes_that_are_refused(change, cause):
    fine = dict(zip(Setup.__struct_fields__, ("Go.", [], [], "0.3.0", False, False, 10**10), strict=True))
    Setup(**fine).check_against(Grants(), Resources(storage_gb=2))
    with pytest.raises(EngineError, match=cause):
        Setup(**fine | change).check_against(Grants(), Resources(storage_gb=2))


def test_a_link_is_copied_as_one_and_may_not_leave_the_folder(family):
    (family / "inner").symlink_to(family / "small.py")
    with tempfile.TemporaryFile() as file:
        read_folder(family).write_archive(file)
        with tarfile.open(fileobj=file) as archive:
            assert archive.getmember("inner").linkname == "small.py"
    (family / "outer").symlink_to("../private")
    with pytest.raises(EngineError, match="outer is a link that leaves"):
        read_folder(family)


def test_a_change_of_content_or_mode_is_another_digest(family):
    digests = [read_folder(family).digest]
    for change in (
        lambda file: file.write_text(""),
        lambda file: file.chmod(0o755),
        lambda file: file.touch(),
    ):
        change(family / "small.py")
        digests.append(read_folder(family).digest)
    assert len(set(digests)) == 3 and digests[2] == digests[3]


def test_the_options_become_grants():
    command = click.command()(family_options.options(lambda **given: given))
    given = command(["--task-env", "A", "--task-env", "B", "--allow-internet"], standalone_mode=False)
    with pytest.raises(click.UsageError, match="are for a --task-family"):
        family_options.pop_grants(dict(given), has_family=False)
    grants = family_options.pop_grants(given, has_family=True)
    assert (msgspec.convert(grants, Grants), given) == (Grants(True, ("A", "B")), {})
