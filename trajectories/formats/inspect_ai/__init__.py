"""Reads Inspect AI's `.eval` and `.json` logs. A run is one sample in one epoch."""

from collections.abc import Iterator

from trajectories.core.run import Run
from trajectories.formats.shared import coerce
from trajectories.formats.shared.logfile import LogFile
from trajectories.formats.shared.unpacking import ZIP_MAGIC


class InspectFormat:
    name = "inspect"

    def recognises(self, log: LogFile) -> bool:
        if log.head.startswith(ZIP_MAGIC):
            from trajectories.formats.inspect_ai.eval_file import is_eval_file

            return is_eval_file(log)
        if b'"eval"' not in log.head:
            return False
        document = coerce.mapping(log.document)
        spec = coerce.mapping(document, "eval")
        return "version" in document and "task" in spec and ("samples" in document or "model" in spec)

    def read(self, log: LogFile) -> Iterator[Run]:
        from trajectories.formats.inspect_ai.runs import runs

        if log.head.startswith(ZIP_MAGIC):
            from trajectories.formats.inspect_ai.eval_file import EvalFile

            with log.open() as data:
                file = EvalFile(log, data)
                yield from runs(log, self.name, file.header(), file.samples())
        else:
            header = {k: v for k, v in log.document.items() if k not in ("samples", "reductions")}
            yield from runs(log, self.name, header, iter(coerce.objects(log.document.get("samples"))))
