"""A program in a real pseudo-terminal, for tests and benchmarks."""

import fcntl
import os
import pty
import re
import select
import signal
import struct
import termios
import time
from contextlib import suppress
from pathlib import Path

import pyte

RIGHT, LEFT, END = "\x1b[C", "\x1b[D", "\x1b[F"
_UNKNOWN_TO_PYTE = re.compile(rb"\x1b\[[<>=][0-9;]*u|\x1b\[\?[0-9]+\$p")


class Terminal:
    def __init__(self, command, *, size=(120, 40), cwd=None, env=None):
        self.raw = bytearray()
        self._drawn = 0
        self._sent_at_byte = 0
        self._screen = pyte.Screen(*size)
        self._stream = pyte.ByteStream(self._screen)
        self._status = None
        command = [str(part) for part in command]
        environment = {**os.environ, "TERM": "xterm-256color", "COLORTERM": "truecolor", **(env or {})}
        environment = {name: value for name, value in environment.items() if name not in ("COLUMNS", "LINES")}
        self.started = time.perf_counter()
        self.pid, self._fd = pty.fork()
        if self.pid == 0:
            try:
                fcntl.ioctl(0, termios.TIOCSWINSZ, struct.pack("HHHH", size[1], size[0], 0, 0))
                os.chdir(cwd or ".")
                os.execvpe(command[0], command, environment)
            finally:
                os._exit(127)

    def _read(self, timeout):
        """False once the program has closed the terminal."""
        if select.select([self._fd], [], [], max(0, timeout))[0]:
            try:
                data = os.read(self._fd, 2**20)
            except OSError:
                return False
            self.raw += data
            return bool(data)
        return True

    @property
    def text(self):
        self._stream.feed(_UNKNOWN_TO_PYTE.sub(b"", bytes(self.raw[self._drawn :])))
        self._drawn = len(self.raw)
        return "\n".join(self._screen.display)

    def cells(self):
        """Return the screen's rows of characters, with their colours."""
        rows = range(self.text.count("\n") + 1)
        return [[self._screen.buffer[y][x] for x in range(self._screen.columns)] for y in rows]

    def send(self, keys):
        """Returns when they were sent."""
        self._sent_at_byte = len(self.raw)
        sent = time.perf_counter()
        os.write(self._fd, keys.encode())
        return sent

    def resize(self, columns, rows):
        self._screen.resize(max(rows, 1), max(columns, 1))
        fcntl.ioctl(self._fd, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))

    def hang_up(self):
        """As when its window is closed."""
        with Path(os.devnull).open() as nothing:
            os.dup2(nothing.fileno(), self._fd)

    def wait_for(self, *texts, timeout=40):
        """Until the screen shows them all."""
        deadline = time.monotonic() + timeout
        while not all(text in self.text for text in texts):
            alive = self._read(0.2)
            assert alive and time.monotonic() < deadline, f"{texts} did not appear:\n{self.text}"
        return self.text

    def writes(self, marker, timeout):
        """Whether these bytes come before the program ends."""
        deadline = time.monotonic() + timeout
        while marker not in self.raw and self._read(0.2):
            assert time.monotonic() < deadline, f"still running:\n{self.text}"
        return marker in self.raw

    def time_of(self, marker, timeout=120):
        """When a word is next written. It looks at bytes, since emulating a screen would slow the program."""
        deadline = time.monotonic() + timeout
        while self.raw.find(marker.encode(), self._sent_at_byte) < 0:
            assert self._read(0.2) and time.monotonic() < deadline, f"{marker} did not appear:\n{self.text}"
        return time.perf_counter()

    def drain(self, seconds):
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline and self._read(deadline - time.monotonic()):
            pass

    def peak_megabytes(self):
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) * 1024 / 1e6

    def exit_code(self, timeout=60):
        deadline = time.monotonic() + timeout
        while self._read(0.2):
            assert time.monotonic() < deadline, f"still running:\n{self.text}"
        self._status = os.waitpid(self.pid, 0)[1]
        return os.waitstatus_to_exitcode(self._status)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self._status is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, signal.SIGKILL)
            os.waitpid(self.pid, 0)
        os.close(self._fd)
