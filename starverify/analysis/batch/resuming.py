"""Which stored results still answer the question that a batch asks now."""

import json
import re
from dataclasses import asdict
from functools import partial
from math import inf
from pathlib import Path

from starverify.analysis.batch.provenance import InputFiles
from starverify.analysis.batch.stored_results import StoredResult
from starverify.analysis.batch.tasks import Task
from starverify.analysis.budget import ResourceBudget
from starverify.analysis.reading import read_query
from starverify.errors import InputError, LimitError
from starverify.formats.files import format_suffix, read_bytes
from starverify.formats.queries import or_packed
from starverify.formats.results.cells import locate_networks
from starverify.formats.results.verdict_tables import LARGEST_TABLE
from starverify.parallel.resources import Resources
from starverify.verification.result import Reason

# What was in force when a row was written, for each option that did not exist yet.
_FORMER_VALUES = {"arithmetic": "real"}
# These say how the files are read. A row without them is judged by reading its files again.
_READING_OPTIONS = ("units", "allow_vacuous")


class ResumePolicy:
    """`max_memory` is None where the limit is not known: by default, and on a cluster."""

    def __init__(self, files: InputFiles, resources: Resources) -> None:
        self._files, self._resources = files, resources
        self.max_memory = None if resources.client else resources.max_memory

    def why_outdated(self, stored: StoredResult, task: Task) -> str | None:
        then, now = stored.provenance, self._files.provenance(task)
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
        if changed := _changed_options(stored, task):
            return f"verified with {' '.join(changed)}"
        reason = stored.result.reason
        if task.proof and not reason and not _has_proof(stored, task.proof):
            return "it has no proof"
        if reason is Reason.TIMEOUT and (stored.timeout or inf) < (task.timeout or inf):
            return "timed out, and has more time now"
        if reason is Reason.MEMORY and (stored.max_memory or 0) < (self.max_memory or inf):
            return "ran out of memory, and may have more now"
        if not stored.options.keys() >= set(_READING_OPTIONS) and not self._reads_as_before(task):
            return "its files are read differently now"
        return None

    def _reads_as_before(self, task: Task) -> bool:
        try:
            return ResourceBudget(task.timeout, self._resources).spend(partial(_read_again, task))
        except (InputError, LimitError):
            return False


def _has_proof(stored: StoredResult, path: Path) -> bool:
    from starverify.formats.proofs import header_of

    hashes = asdict(stored.provenance)
    del hashes["version"]
    claim = {"verdict": stored.result.verdict, "arithmetic": stored.result.arithmetic, **hashes}
    header = header_of(path)
    return all(header.get(key) == value for key, value in claim.items())


def _changed_options(stored: StoredResult, task: Task) -> list[str]:
    now = json.loads(json.dumps(asdict(task.options)))
    assumed = {name: now.get(name) for name in _READING_OPTIONS} | _FORMER_VALUES
    then = {name: assumed.get(name) for name in now} | stored.options
    return [f"{name}={value}" for name, value in then.items() if value != now.get(name)]


def _read_again(task: Task) -> bool:
    """The first release guessed NNet units, read past `(exit)` and took vacuous properties."""
    networks, unsafe = locate_networks(task.network, task.folder), task.folder / task.property
    paths = [networks] if isinstance(networks, Path) else networks.values()
    if any(format_suffix(path) == ".nnet" for path in paths):
        return False
    read_query(networks, unsafe, allow_vacuous=task.options.allow_vacuous)
    return not re.search(rb"\(\s*exit\b", read_bytes(or_packed(unsafe), LARGEST_TABLE))
