"""A family with a task for each thing that a driver has to get right."""

import os
import subprocess
import time
from pathlib import Path

from metr_task_standard.types import VMSpec

assert os.environ["HOME"] == "/root" and Path(__file__).parent == Path("/root"), "imported on the host"

TASKS = (
    *("main", "by_hand", "vm", "online", "keyed", "kept", "huge"),
    *("bad_instructions", "bad_start", "slow_start", "bad_score", "nan_score", "bad_teardown"),
)
STARTED = Path("/root/started")


class TaskFamily:
    standard_version = "0.3.0"

    @staticmethod
    def install():
        Path("/opt/installed").write_text(f"installed by {os.getuid()}\n")

    @staticmethod
    def get_tasks():
        return {name: {"name": name, "answer": "forty-two"} for name in TASKS}

    @staticmethod
    def get_instructions(t):
        if t["name"] == "keyed":
            TaskFamily.required_environment_variables = ["TINY_KEY"]
        return None if t["name"] == "bad_instructions" else f"Find the answer to {t['name']}."

    @staticmethod
    def get_permissions(t):
        return ["full_internet"] if t["name"] == "online" else []

    @staticmethod
    def get_aux_vm_spec(t):
        return VMSpec(cpu_count_range=(1, 1), ram_gib_range=(1, 1)) if t["name"] == "vm" else None

    @staticmethod
    def start(t):
        print("not an answer")
        STARTED.write_text(t["name"])
        if t["name"] == "bad_start":
            raise ValueError(f"no start with {os.environ['TINY_KEY']}")
        if t["name"] == "slow_start":
            time.sleep(60)
        TaskFamily.skip_chown_after_start = t["name"] == "kept"
        Path("/home/agent/given.txt").write_text("given\n")
        Path("/home/agent/link").symlink_to("/opt/installed")
        subprocess.Popen(["sleep", "777"])

    @staticmethod
    def score(t, submission):
        if t["name"] == "bad_score":
            raise KeyError("rubric")
        if t["name"] == "keyed":
            return float(os.environ["TINY_KEY"] == submission and "TINY_OTHER" not in os.environ)
        right = submission.strip() == t["answer"] and os.getuid() == 0
        return {"by_hand": None, "nan_score": float("nan")}.get(t["name"], float(right))

    @staticmethod
    def teardown():
        if STARTED.read_text() == "bad_teardown":
            raise OSError("still in use")
