"""What a result was computed from, to tell later whether it is out of date."""

import hashlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from starverify import __version__
from starverify.analysis.batch.tasks import Task
from starverify.errors import InputError
from starverify.formats.fingerprints import files_sha256
from starverify.formats.queries import or_packed
from starverify.formats.results.cells import is_loop, locate_networks
from starverify.frozen import frozen


@frozen(eq=True)
class Provenance:
    """A hash is None if its file is unreadable, is a pipe, or has changed during the run."""

    version: str
    network_sha256: str | None
    property_sha256: str | None


class InputFiles:
    """Hashes each file once, and from then on watches that it stays the same.

    Those of `tasks` are hashed at once, so that no change after the work has begun goes unseen.
    """

    def __init__(self, tasks: Iterable[Task] = ()) -> None:
        self._hashes: dict[Path, str | None] = {}
        self._states: dict[Path, dict[Path, object]] = {}
        for task in tasks:
            self.provenance(task)

    @property
    def paths(self) -> list[Path]:
        """Every file of the tasks so far, with the networks' external data."""
        return [path for states in self._states.values() for path in states]

    def provenance(self, task: Task) -> Provenance:
        return Provenance(
            __version__, self._networks(task), self._hash(task.folder / task.property)
        )

    def _networks(self, task: Task) -> str | None:
        try:
            files = locate_networks(task.network, task.folder)
            if is_loop(task.network):
                from starverify.formats.loop.reader import controller_of

                files = controller_of(task.folder / task.network)
        except InputError:
            return None
        if isinstance(files, Path):
            return self._hash(files)
        hashes = [self._hash(path) or "" for path in files.values()]
        return hashlib.sha256("".join(hashes).encode()).hexdigest() if all(hashes) else None

    def _hash(self, path: Path) -> str | None:
        if path not in self._hashes:
            self._hashes[path], self._states[path] = None, {}
            # The readers report these.
            with suppress(InputError, OSError, ValueError, RuntimeError):
                states = self._states[path]
                self._hashes[path] = files_sha256(
                    or_packed(path), on_file=lambda file: states.update({file: file_state(file)})
                )
        is_same = all(file_state(file) == state for file, state in self._states[path].items())
        return self._hashes[path] if is_same else None


def file_state(path: Path) -> object:
    """It differs after any change to the file. None if there is no such file."""
    try:
        status = path.stat()
    except (OSError, ValueError):
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
