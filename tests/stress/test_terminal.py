import os
import signal

from tests.engine.live.conftest import PROGRAM
from tests.terminal import Terminal


def test_a_screen_outlives_any_size_but_not_its_terminal(wait_until):
    deaf_to_sighup = ["sh", "-c", 'trap "" HUP; exec "$@"', "sh"]
    with Terminal([*deaf_to_sighup, *PROGRAM, "replay", "run_017"], size=(80, 24)) as terminal:
        terminal.wait_for("run_017")
        terminal.send("?")
        for size in ((1, 1), (0, 0), (2, 200), (200, 2), (80, 24)):
            terminal.resize(*size)
            terminal.drain(0.2)
        terminal.send("\x1b")
        terminal.wait_for("run_017")
        terminal.hang_up()
        wait_until(lambda: os.waitid(os.P_PID, terminal.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT))
        assert terminal.exit_code() == -signal.SIGHUP
