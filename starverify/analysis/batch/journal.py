"""A batch that stores each result as it comes, and can resume from those of a killed run."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from starverify.analysis.batch.provenance import InputFiles
from starverify.analysis.batch.resuming import ResumePolicy
from starverify.analysis.batch.stored_results import read_results, record_of
from starverify.analysis.batch.tasks import Row, Task, verify_all
from starverify.formats.output_files import BATCH_RESULTS, appending, replacing
from starverify.formats.results.results_csv import HEADER, Record, encode
from starverify.parallel.resources import Resources
from starverify.verification.result import Proof, Result


class Journal:
    """While the work lasts the file only grows. At the end it has one row for each task, in order.

    The caller holds the file's lock. `notes` says what `resume` keeps, and why not the rest.
    """

    def __init__(
        self,
        path: Path,
        tasks: Sequence[Task],
        files: InputFiles,
        resources: Resources,
        *,
        resume: bool,
    ) -> None:
        self._path, self._files = path, files
        self._policy = ResumePolicy(files, resources)
        self._records: dict[int, Record] = {}
        self._kept: dict[int, Result] = {}
        self._earlier = read_results(path) if os.access(path, os.F_OK) else []
        self.notes = list(self._keep_up_to_date(tasks)) if resume and self._earlier else []

    def verify_all(
        self,
        tasks: Sequence[Task],
        on_row: Callable[[int, Row], None] | None = None,
        **settings: Any,
    ) -> Generator[Row, None, None]:
        """As `tasks.verify_all`, but only the tasks that have no kept result are worked on."""
        left = [index for index in range(len(tasks)) if index not in self._kept]
        self._rewrite(stored.record for stored in self._earlier)
        kept = {i: Row(tasks[i], result, is_kept=True) for i, result in self._kept.items()}
        if on_row:
            for index, row in kept.items():
                on_row(index, row)

        def store(position: int, row: Row) -> None:
            record = record_of(row, self._files.provenance(row.task), self._policy.max_memory)
            self._records[left[position]] = record
            with appending(self._path) as file:
                file.write(encode([record]))
            if on_row:
                on_row(left[position], row)

        with closing(verify_all([tasks[index] for index in left], on_row=store, **settings)) as new:
            for index in range(len(tasks)):
                yield kept[index] if index in kept else next(new)
        self._rewrite(self._records[index] for index in range(len(tasks)))

    def _rewrite(self, records: Iterable[Record]) -> None:
        with replacing(self._path, BATCH_RESULTS) as file:
            file.write(HEADER + encode(records))

    def _keep_up_to_date(self, tasks: Sequence[Task]) -> Iterable[str]:
        newest_first = defaultdict(list)
        for stored in reversed(self._earlier):
            newest_first[stored.network, stored.property].append(stored)
        listed = {(task.network, task.property) for task in tasks}
        causes: Counter[str] = Counter()
        for index, task in enumerate(tasks):
            candidates = newest_first[task.network, task.property]
            # A list may repeat an instance with another timeout.
            candidates.sort(key=lambda stored: stored.timeout != task.timeout)
            objections = [self._policy.why_outdated(stored, task) for stored in candidates]
            if None in objections:
                kept = candidates.pop(objections.index(None))
                has_proof = task.proof and not kept.result.reason
                proof = Proof(str(task.proof), None, seconds=0.0) if has_proof else None
                self._records[index] = kept.record
                self._kept[index] = replace(kept.result, proof=proof)
            elif objections:
                causes[str(objections[0])] += 1
        yield f"Resuming {self._path}: {len(self._kept)} of {len(tasks)} results are kept."
        for cause, count in causes.items():
            yield f"  {count} to verify again: {cause}"
        if unlisted := len(newest_first.keys() - listed):
            yield f"  {unlisted} to remove when the batch ends: no longer in the list"
