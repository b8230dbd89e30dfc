"""Let the workers read and prepare the small instances of a long list.

Such an instance often takes longer to prepare than to search, so the main process alone could not
keep them busy. A worker also searches for a moment. If that does not settle the instance, it hands
the unfinished job back, and that is scheduled like any other.
"""

import pickle
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import TypeAlias

from starverify.analysis.instance import Instance, Settings
from starverify.analysis.reading import read_network, size_on_disk
from starverify.errors import InputError
from starverify.formats.queries import Networks, PropertySource, QueryReader, or_packed
from starverify.graph.network import Network
from starverify.graph.property import Property
from starverify.options import Options
from starverify.parallel.calls import job_in_worker
from starverify.parallel.job import Job
from starverify.parallel.resources import Resources
from starverify.parallel.scheduler import run_briefly
from starverify.verification.result import Progress, Result

Sources: TypeAlias = Callable[[], tuple[Networks, PropertySource]]
# A result, a pickle of an unfinished instance, or None if the main process has to start it anew.
Reply: TypeAlias = Result | bytes | None

_LARGEST_FILE_BYTES = 2**20
# A group shares one reading of its network, but its first result waits for its last.
_LARGEST_GROUP = 8
# Once a group's unfinished instances are this large, the worker leaves the rest of them alone.
_MOST_GROUP_BYTES = 2**23
# Unfinished instances wait for their turn in the list. Past this size in all, they are dropped.
_MOST_WAITING_BYTES = 2**25


class Delegation:
    """Puts the small ones among `count` instances into groups, each with one network."""

    def __init__(self, count: int, resources: Resources) -> None:
        self.max_memory = resources.max_memory
        self.waiting_bytes = 0
        self._group_size = min(max(count // (2 * resources.processes), 1), _LARGEST_GROUP)
        self._newest: dict[object, _Group] = {}

    def group_for(self, sources: Sources) -> "_Group | None":
        """None unless both are small files."""
        try:
            network, unsafe = sources()
        except InputError:
            return None
        if not (_is_small_file(network) and _is_small_file(unsafe)):
            return None
        group = self._newest.get(network)
        if group is None or len(group.members) == self._group_size:
            group = self._newest[network] = _Group(self)
        return group


class DelegatedInstance(Instance):
    """Its first job waits for the worker's reply. All of a group must exist before any starts."""

    def __init__(self, settings: Settings, sources: Sources, group: "_Group") -> None:
        super().__init__(settings)
        self._group, self._place = group, len(group.members)
        read_there = partial(_read_in_worker, sources, settings.options)
        group.members.append(settings._replace(read=read_there))
        self._waiting: Job | None = None

    def start(
        self, *, whole_set: bool = False, on_progress: Callable[[Progress], None] | None = None
    ) -> Job:
        self._whole_set, self._on_progress = whole_set, on_progress
        self._waiting = self._group.job_until_reply(whole_set=whole_set)
        return self._waiting or self._take_over()

    def job_after(self, ended: Job) -> Job | None:
        if ended is not self._waiting:
            return None
        self._group.end_waiting()
        return self._take_over()

    def _take_over(self) -> Job:
        reply = self._group.take(self._place)
        if reply is None:
            return super().start(whole_set=self._whole_set, on_progress=self._on_progress)
        if isinstance(reply, Result):
            self._outcome = lambda: reply
            return Job.nothing()
        unfinished: tuple[Instance, Job, _ProgressRelay] = pickle.loads(reply)
        instance, job, relay = unfinished
        self._outcome, relay.target = instance.result, self._on_progress
        return job


class _Group:
    """Instances that go to a worker together, when the first of them starts."""

    def __init__(self, delegation: Delegation) -> None:
        self.members: list[Settings] = []
        self._delegation = delegation
        self._replies: dict[int, Reply] = {}
        self._held: list[Job] = []
        self._is_sent = self._is_back = False

    def job_until_reply(self, *, whole_set: bool) -> Job | None:
        """A job that ends when the worker has replied or failed. None if it already has."""
        if self._is_back:
            return None
        if self._is_sent:
            self._held.append(Job.on_hold())
            return self._held[-1]
        self._is_sent = True
        work = partial(_attempt_all, self.members, whole_set, self._delegation.max_memory)
        return job_in_worker(work, self._keep)

    def end_waiting(self) -> None:
        self._is_back = True
        while self._held:
            self._held.pop().release()

    def take(self, place: int) -> Reply:
        reply = self._replies.pop(place, None)
        self._delegation.waiting_bytes -= _size_of(reply)
        return reply

    def _keep(self, replies: Sequence[Reply]) -> None:
        for place, reply in enumerate(replies):
            has_room = self._delegation.waiting_bytes + _size_of(reply) <= _MOST_WAITING_BYTES
            # The first has its turn now, and a result takes no room.
            if has_room or place == 0 or isinstance(reply, Result):
                self._delegation.waiting_bytes += _size_of(reply)
                self._replies[place] = reply


class _ProgressRelay:
    """Stands in for the main process's callback, which cannot be sent to a worker."""

    target: Callable[[Progress], None] | None = None

    def __call__(self, progress: Progress) -> None:
        if self.target:
            self.target(progress)


def _attempt_all(
    members: Sequence[Settings], whole_set: bool, max_memory: int | None
) -> list[Reply]:
    replies: list[Reply] = []
    for settings in members:
        replies.append(_attempt(Instance(settings), whole_set, max_memory))
        if sum(map(_size_of, replies)) > _MOST_GROUP_BYTES:
            break
    return replies


def _attempt(instance: Instance, whole_set: bool, max_memory: int | None) -> Reply:
    relay = _ProgressRelay()
    job = instance.start(whole_set=whole_set, on_progress=relay)
    run_briefly(job, max_memory)
    if job.ending:
        with suppress(InputError):  # It would lose its type and its cause on the way.
            return instance.result()
    else:
        with suppress(TypeError):  # A proof in a later stage holds a generator.
            return pickle.dumps((instance, job, relay), pickle.HIGHEST_PROTOCOL)
    return None


def _read_in_worker(sources: Sources, options: Options) -> tuple[Network, Property]:
    return _reader().read(*sources(), allow_vacuous=options.allow_vacuous, **options.reading)


@cache
def _reader() -> QueryReader:
    """A worker ends with its list, so these caches are never stale."""
    return QueryReader.for_verdicts(read_network)


def _size_of(reply: Reply) -> int:
    return len(reply) if isinstance(reply, bytes) else 0


def _is_small_file(source: object) -> bool:
    """A pipe, which can be read only once, has no size."""
    size = size_on_disk(or_packed(Path(source))) if isinstance(source, str | Path) else 0
    return 0 < size <= _LARGEST_FILE_BYTES
