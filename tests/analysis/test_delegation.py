"""In a long list the workers prepare the instances, and that changes no answer."""

import os
import signal
from contextlib import closing
from dataclasses import replace
from itertools import islice

import pytest

from starverify.analysis.batch import delegation, tasks
from starverify.analysis.batch.tasks import Task, verify_all
from starverify.errors import InputError
from starverify.formats.results.instances import read_instances
from starverify.options import Method
from starverify.parallel import scheduler
from starverify.parallel.resources import Resources
from starverify.verification.result import Reason, Verdict
from tests.cli.long_instances import BRIEF, ENDLESS, save_instance


def answers(listed, jobs, **settings):
    outcomes = (row.outcome for row in verify_all(listed, resources=Resources(jobs), **settings))
    return [
        (type(each), str(each))
        if isinstance(each, InputError)
        else (each.verdict, each.reason, each.warnings, each.failure is None)
        for each in outcomes
    ]


@pytest.fixture(scope="module")
def listed(edge):
    rows = read_instances(edge / "instances.csv")
    pairs = [(each.network, each.property) for each in rows if "needle" not in each.network]
    pairs += [("missing.onnx", "two_ors.vnnlib"), ("pair.onnx", "null\0.vnnlib")]
    return [Task(*pair, Method.AUTO, 60, edge) for pair in pairs]


@pytest.fixture(scope="module")
def expected(listed):
    return answers(listed, 1)


@pytest.fixture
def read_here(monkeypatch):
    """The networks that the main process reads for `verify_all`."""
    sources, read = [], tasks.SmallNetworkCache.read

    def recording(self, source, **options):
        sources.append(source.name)
        return read(self, source, **options)

    monkeypatch.setattr(tasks.SmallNetworkCache, "read", recording)
    return sources


@pytest.mark.parametrize("seconds", [1e-9, 60])
def test_the_answers_are_the_same_wherever_the_work_stops(listed, expected, monkeypatch, seconds):
    monkeypatch.setattr(scheduler, "_BRIEF_SECONDS", seconds)
    assert answers(listed, 2) == expected


@pytest.mark.parametrize("limit", ["_MOST_WAITING_BYTES", "_MOST_GROUP_BYTES"])
def test_instances_that_find_no_room_to_wait_start_anew(listed, expected, monkeypatch, limit):
    monkeypatch.setattr(scheduler, "_BRIEF_SECONDS", 0)
    monkeypatch.setattr(delegation, limit, 0)
    assert answers(listed, 2) == expected


def test_a_killed_worker_loses_no_instance(listed, expected, monkeypatch, tmp_path):
    def die_once(job, max_memory):
        if not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        scheduler.run_briefly(job, max_memory)

    monkeypatch.setattr(delegation, "run_briefly", die_once)
    assert answers(listed, 2) == expected
    assert (tmp_path / "died").exists()


def test_a_job_that_is_handed_back_goes_on_where_it_was(edge, tmp_path, monkeypatch, read_here):
    monkeypatch.setattr(scheduler, "_BRIEF_SECONDS", 1e-9)
    monkeypatch.setattr("starverify.parallel.job._LONGEST_SLICE", 0.002)
    easy = Task("pair.onnx", "two_ors.vnnlib", Method.EXACT, folder=edge)
    long = Task(*map(str, save_instance(tmp_path, BRIEF)), Method.EXACT)
    progress = {}
    *_, last = verify_all(
        [easy] * 15 + [long], resources=Resources(2), on_progress=progress.__setitem__
    )
    assert read_here == ["pair.onnx"]
    (alone,) = verify_all([long], resources=Resources(1))
    assert (last.outcome.verdict, last.outcome.stars) == (Verdict.SAFE, alone.outcome.stars)
    assert progress[long].stars == alone.outcome.stars


def test_a_hard_instance_waits_for_its_turn_and_keeps_its_timeout(edge, tmp_path):
    easy = Task("pair.onnx", "two_ors.vnnlib", Method.EXACT, folder=edge)
    endless = Task(*map(str, save_instance(tmp_path, ENDLESS)), Method.EXACT)
    # The last is in one group with the second, and comes back long before its turn.
    listed = [easy, replace(endless, timeout=0.15), *[easy] * 14, endless]
    with closing(verify_all(listed, resources=Resources(2))) as rows:
        reasons = [row.outcome.reason for row in islice(rows, 16)]
    assert reasons == [None, Reason.TIMEOUT, *[None] * 14]
