"""Installs the committed project as users do, outside the checkout, and runs the manual's commands with it.

python -m scripts.check_install
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.terminal import RIGHT, Terminal

ROOT = Path(__file__).parent.parent


def check(requirement: str, scratch: Path, source: str) -> None:
    """The second install finds its dependencies there, which saves a minute."""
    venv, elsewhere = scratch / "venv", scratch / source
    elsewhere.mkdir()
    if venv.exists():
        subprocess.run([venv / "bin" / "pip", "uninstall", "--quiet", "--yes", "clinsec-tui"], check=True)
    else:
        subprocess.run([sys.executable, "-m", "venv", venv], check=True)
    install = ["install", "--quiet", "--no-compile", "--constraint", ROOT / "constraints.txt", requirement]
    subprocess.run([venv / "bin" / "pip", *install], check=True)
    program = venv / "bin" / "clinsec-tui"
    with Terminal([program, "replay", "run_017.jsonl"], cwd=elsewhere) as terminal:
        terminal.wait_for("turn 1/7")
        terminal.send(RIGHT * 2)
        terminal.wait_for("turn 3/7", "Traceback")
        terminal.send("q")
        assert terminal.exit_code() == 0
    run = [program, "run", "--model", "scripted:clean", "--variant", "baseline", "--headless", "--json"]
    printed = subprocess.run(run, cwd=elsewhere, check=True, stdout=subprocess.PIPE).stdout
    assert json.loads(printed)["runs"][0]["score"] == 1
    print(f"installed from {source}: replay and a scripted audit work")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        os.environ.update(CLINSEC_CACHE_DIR=str(scratch / "cache"), CLINSEC_DATA_DIR=str(scratch / "data"))
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        wheel = ["wheel", "--quiet", "--no-deps", "--wheel-dir", scratch, ROOT]
        subprocess.run([sys.executable, "-m", "pip", *wheel], check=True)
        check(str(next(scratch.glob("*.whl"))), scratch, "wheel")
        manual = [sys.executable, "-m", "scripts.check_docs", scratch / "venv" / "bin" / "clinsec-tui"]
        subprocess.run(manual, check=True)
        check(f"git+{ROOT.resolve().as_uri()}", scratch, "git")
