"""Reads the pilot study's results files and table, which have outcomes but no transcripts."""

from collections.abc import Iterator

from trajectories.core.run import Run
from trajectories.formats.shared import coerce
from trajectories.formats.shared.logfile import LogFile
from trajectories.formats.shared.sniffing import TABLE_COLUMNS
from trajectories.util.errors import LogError


class PilotFormat:
    name = "pilot"

    def recognises(self, log: LogFile) -> bool:
        if _is_results_file(log):
            return True
        opening = log.head[:8192].lower()
        if not all(word in opening for word in TABLE_COLUMNS):
            return False
        from trajectories.formats.pilot import table

        return table.has_header(log)

    def read(self, log: LogFile) -> Iterator[Run]:
        from trajectories.formats.pilot import results, table

        # All of them first, so that the first run takes every problem of the file.
        outcomes = list(results.outcomes(log) if _is_results_file(log) else table.outcomes(log))
        if not outcomes:
            raise LogError(log.problems[0].detail if log.problems else "the table has no rows")
        yield from (outcome.as_run(log, self.name) for outcome in outcomes)


def _is_results_file(log: LogFile) -> bool:
    results = coerce.objects(coerce.mapping(log.document).get("results"))
    return any("variant" in result and result.keys() & {"submission_raw", "submission"} for result in results)
