"""Inspect AI's `.eval` and `.json` logs. A run is one sample in one epoch."""

from collections.abc import Iterator

from trajectories.core.run import Run
from trajectories.formats.shared import coerce
from trajectories.formats.shared.logfile import LogFile

_ZIP = b"PK\x03\x04"


class InspectFormat:
    name = "inspect"

    def recognises(self, log: LogFile) -> bool:
        if log.head.startswith(_ZIP):
            from trajectories.formats.inspect_ai.eval_file import is_eval_file

            return is_eval_file(log)
        if b'"eval"' not in log.head:
            return False
        document = coerce.mapping(log.document)
        spec = coerce.mapping(document, "eval")
        return "version" in document and "task" in spec and ("samples" in document or "model" in spec)

    def read(self, log: LogFile) -> Iterator[Run]:
        from trajectories.formats.inspect_ai.runs import runs

        if log.head.startswith(_ZIP):
            from trajectories.formats.inspect_ai.eval_file import EvalFile

            file = EvalFile(log)
            return runs(log, self.name, file.header(), file.samples())
        header = {key: value for key, value in log.document.items() if key not in ("samples", "reductions")}
        return runs(log, self.name, header, iter(coerce.objects(log.document.get("samples"))))
