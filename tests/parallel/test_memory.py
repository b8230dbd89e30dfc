import os
import sys
import time

import numpy as np
import pytest

from starverify.errors import OutOfMemoryError
from starverify.parallel import memory
from starverify.parallel.job import Ending
from starverify.parallel.resources import Resources
from starverify.parallel.watch import watched
from tests.parallel.searches import Hold, Leaves, every_leaf_once, explore

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the accounts are those of Linux")

MEGABYTE = 10**6


def spare(megabytes):
    return memory.bytes_held(os.getpid(), divide_shared=True) + megabytes * MEGABYTE


def test_a_search_that_does_not_fit_alone_ends_the_job():
    resources = Resources(2, spare(60))
    assert explore([Leaves(30, Hold(200))], resources, timeout=60)[0] is Ending.MEMORY


def test_workers_that_do_not_fit_together_give_their_nodes_to_fewer(monkeypatch):
    sizes = []
    share_in_use = memory.share_in_use
    monkeypatch.setattr(
        "starverify.parallel.pool.share_in_use",
        lambda limit: sizes.append(share_in_use(limit)) or sizes[-1],
    )
    ending, found = explore([Leaves(10, Hold(200))], Resources(3, spare(320)))
    assert (ending, every_leaf_once(found, 10)) == (Ending.EXHAUSTED, True)
    assert max(sizes) > 1


def test_short_slices_in_the_coordinator_are_held_to_the_limit():
    assert explore([Leaves(30)], Resources(1, MEGABYTE), timeout=60)[0] is Ending.MEMORY


def test_one_long_call_in_the_coordinator_is_held_to_the_limit():
    with pytest.raises(OutOfMemoryError):
        watched(lambda: time.sleep(60), 60, MEGABYTE)


def test_an_array_beyond_the_limit_is_refused_only_within_the_block():
    with memory.refusing_huge_allocations(500 * MEGABYTE), pytest.raises(MemoryError):
        np.empty(1000 * MEGABYTE, np.uint8)
    assert np.empty(1000 * MEGABYTE, np.uint8).size


@pytest.mark.parametrize(
    ("line", "folder", "limit_file", "no_limit", "statistics"),
    [
        ("0::/job/step", "", "memory.max", "max", "anon 900000000\nfile 7"),
        (
            "4:memory:/job/step",
            "memory",
            "memory.limit_in_bytes",
            "9223372036854771712",
            "rss 7\ntotal_rss 900000000",
        ),
    ],
)
def test_the_default_limit_is_what_the_container_has_free(
    tmp_path, monkeypatch, line, folder, limit_file, no_limit, statistics
):
    job = tmp_path / "sys/fs/cgroup" / folder / "job"
    for path, text in {
        tmp_path / "proc/self/cgroup": f"1:cpu:/\n{line}\n",
        job / "step" / limit_file: no_limit,
        job / "step/memory.stat": statistics,
        job / limit_file: "901000000\n",
        job / "memory.stat": statistics,
    }.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    found = memory.containers(tmp_path)
    assert [container.free() for container in found] == [MEGABYTE]
    assert memory.share_in_use(None) < 1
    monkeypatch.setattr(memory, "containers", lambda: found)
    assert memory.share_in_use(None) > 1
