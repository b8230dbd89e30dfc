"""A batch that stores each result as it comes, and can go on from those of a killed run."""

import os
from collections import Counter, defaultdict
from collections.abc import Generator, Iterable, Sequence
from contextlib import closing
from math import inf
from pathlib import Path
from typing import Any

from starverify.analysis.batch.provenance import InputFiles, Provenance
from starverify.analysis.batch.tasks import Row, Task, verify_all
from starverify.formats.output_files import appending, replacing
from starverify.report.machine.results_csv import (
    HEADER,
    Record,
    StoredResult,
    encode,
    options_text,
    read_results,
    record_of,
)
from starverify.verification.result import Reason, Result


class Journal:
    """While the work lasts the file only grows. At the end it has one row for each task, in order.

    `notes` says what `resume` keeps, and why it does not keep the rest.
    """

    def __init__(
        self, path: Path, tasks: Sequence[Task], files: InputFiles, *, resume: bool
    ) -> None:
        self._path, self._files = path, files
        self._records: dict[int, Record] = {}
        self._kept: dict[int, Result] = {}
        self._earlier = read_results(path) if resume and os.access(path, os.F_OK) else []
        self.notes = list(self._keep_what_holds(tasks)) if self._earlier else []

    def verify_all(self, tasks: Sequence[Task], **settings: Any) -> Generator[Row, None, None]:
        """As `analysis.batch.verify_all`, but only the tasks that have no result are worked on."""
        left = [index for index in range(len(tasks)) if index not in self._kept]
        self._rewrite(record for record, _ in self._earlier)

        def store(position: int, row: Row) -> None:
            record = record_of(row, self._files.provenance(row.task))
            self._records[left[position]] = record
            with appending(self._path) as file:
                file.write(encode([record]))

        with closing(verify_all([tasks[index] for index in left], on_row=store, **settings)) as new:
            for index, task in enumerate(tasks):
                yield Row(task, self._kept[index]) if index in self._kept else next(new)
        self._rewrite(self._records[index] for index in range(len(tasks)))

    def _rewrite(self, records: Iterable[Record]) -> None:
        with replacing(self._path) as file:
            file.write(HEADER + encode(records))

    def _keep_what_holds(self, tasks: Sequence[Task]) -> Iterable[str]:
        unused = defaultdict(list)
        for record, stored in self._earlier:
            unused[stored.network, stored.property].append((record, stored))
        listed = {(task.network, task.property) for task in tasks}
        causes: Counter[str] = Counter()
        for index, task in enumerate(tasks):
            rivals, now = unused[task.network, task.property], self._files.provenance(task)
            faults = [_why_outdated(stored, task, now) for _, stored in rivals]
            if None in faults:
                self._records[index], stored = rivals.pop(faults.index(None))
                self._kept[index] = stored.result
            elif faults:
                causes[str(faults[-1])] += 1
        yield f"Resuming {self._path}: {len(self._kept)} of {len(tasks)} results are kept."
        for cause, count in causes.items():
            yield f"  {count} to verify again: {cause}"
        if unlisted := len(unused.keys() - listed):
            yield f"  {unlisted} to remove when the batch ends: no longer in the list"


def _why_outdated(stored: StoredResult, task: Task, now: Provenance) -> str | None:
    then = stored.provenance
    for name, old, new in (
        (task.network, then.network_sha256, now.network_sha256),
        (task.property, then.property_sha256, now.property_sha256),
    ):
        if new is None or old != new:
            return f"{name} has changed"
    if then.version != now.version:
        return f"verified by version {then.version}"
    if stored.result.method is not task.method:
        return f"verified by -m {stored.result.method}"
    if stored.options != options_text(task):
        return f"verified with {stored.options}"
    if stored.result.reason is Reason.TIMEOUT and (stored.timeout or inf) < (task.timeout or inf):
        return "timed out, and has more time now"
    return None
