import json

import click
import pytest

from benchmarks.processes import Finished
from benchmarks.releases import check_same


def run(stars, seconds):
    line = json.dumps({"verdict": "SAFE", "stars": stars, "seconds": seconds})
    return Finished("table", 0, seconds, 1.0, line, "")


def test_runs_count_only_if_they_found_the_same():
    check_same([run(7, 1.0), run(7, 2.0)], ["verdict", "stars"])
    with pytest.raises(click.ClickException, match="verdict or stars"):
        check_same([run(7, 1.0), run(7, 1.0), run(8, 1.0)], ["verdict", "stars"])
