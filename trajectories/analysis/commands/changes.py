"""Track what a run has changed, and whether an action could depend on it. In doubt, the answer is yes."""

import re
import sys
from functools import lru_cache

from trajectories.analysis.commands.actions import Action, file_name
from trajectories.analysis.commands.shell_words import Part

_WORD = re.compile(r"\w+")
_IMPORT = re.compile(r"(?:from ([\w.]+) )?import ([\w.]+)")
_FILE = re.compile(r"""['"]([\w./-]{1,200}\.[a-z]\w{0,7})['"]""")
_WRITES = re.compile(r"""open\([^\n]{0,200}?['"][wax][bt+]?['"]|\.write_|\.to_csv|\.save|dump\(""")
_ESCAPES = ("subprocess", "os.system", "shutil", "os.re", "importlib", "exec(", "unlink(")
_LIBRARIES = sys.stdlib_module_names | {"numpy", "pandas", "scipy", "sklearn", "xgboost", "joblib", "torch"}
_TEST_RUNNERS = frozenset(["pytest", "unittest", "test", "tox", "jest", "mypy", "flake8", "json.tool"])
_DATA = (".json", ".txt", ".md", ".csv", ".log", ".npy", ".npz", ".pkl", ".png", ".out")
_MAX_FILES = 20  # followed through imports


def _stem(name: str) -> str:
    words = _WORD.findall(name)
    return words[0] if words else name


@lru_cache(maxsize=64)  # one long script may be run thousands of times
def _written_by(code: str) -> tuple[str | None, ...]:
    """Return the names of the files that Python code writes. None stands for any file."""
    if any(escape in code for escape in _ESCAPES):
        return (None,)
    lines = (code[match.start() : match.end() + 200].partition("\n")[0] for match in _WRITES.finditer(code))
    return tuple({file_name(found[1]) if (found := _FILE.search(line)) else None for line in lines})


@lru_cache(maxsize=64)
def _words_and_imports(code: str) -> tuple[frozenset[str], frozenset[str]] | None:
    """Return the code's words and imported modules, or None if it may reach anything."""
    if any(escape in code for escape in _ESCAPES):
        return None
    imports = ((package or module).partition(".")[0] for package, module in _IMPORT.findall(code))
    return frozenset(_WORD.findall(code)), frozenset(imports)


class Changes:
    """Records when each file last changed. Times are the numbers of steps."""

    def __init__(self) -> None:
        self._sources: dict[str, str] = {}  # by file name, of the files that the agent wrote whole
        self._stems: dict[str, int] = {}  # when the agent's own files and data files last changed
        self._anything = self._unknown = -1

    def unknown(self, time: int) -> None:
        self._anything = self._unknown = time

    def record(self, action: Action, time: int) -> None:
        if action.opaque or action.waits or action.background:
            self.unknown(time)
        for path, content in action.edits:
            name = file_name(path)
            if content is not None:
                self._sources[name] = content
            self._changed(name, time)
        for part in action.runs:
            self._ran(part, time)

    def affect(self, action: Action, since: int) -> bool:
        """Return whether anything that changed after step `since` could affect the action."""
        if self._anything <= since:
            return False
        if self._unknown > since or action.reads or action.opaque:
            return True
        words = {_stem(file_name(path)) for path, _ in action.edits}
        for part in action.runs:
            if (mentioned := self._mentions(part)) is None:
                return True
            words |= mentioned
        return any(self._stems.get(word, -1) > since for word in words)

    def _changed(self, name: str, time: int) -> None:
        if "*" in name or not (name in self._sources or name.endswith(_DATA)):
            self.unknown(time)
        self._stems[_stem(name)] = self._anything = time

    def _code(self, part: Part) -> str | None:
        """Return the Python code that a part runs, if the log shows it."""
        if part.program != "python" or "-m" in part.words:
            return None
        if "-c" in part.words[:-1]:
            return part.words[part.words.index("-c") + 1]
        script = next((word for word in part.words if not word.startswith("-")), None)
        return self._sources.get(file_name(script)) if script else part.body or None

    def _ran(self, part: Part, time: int) -> None:
        code = self._code(part)
        if code is None:
            if _TEST_RUNNERS.isdisjoint([part.program, *part.words[:2]]):
                self.unknown(time)
            return
        for name in _written_by(code):
            if name is None:
                self.unknown(time)
            else:
                self._changed(name, time)

    def _mentions(self, part: Part) -> set[str] | None:
        """Return the words of a script and the modules that it imports, or None if the log lacks some."""
        if (code := self._code(part)) is None:
            return None
        words = set(_WORD.findall(" ".join(part.words)))
        waiting, followed = [code], set[str]()
        while waiting:
            if len(followed) > _MAX_FILES or (found := _words_and_imports(waiting.pop())) is None:
                return None
            words |= found[0]
            for name in found[1]:
                if f"{name}.py" not in self._sources:
                    if name not in _LIBRARIES:
                        return None
                elif name not in followed:
                    followed.add(name)
                    waiting.append(self._sources[f"{name}.py"])
        return words
