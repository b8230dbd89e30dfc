import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("repeatable", deadline=None, derandomize=True, database=None)
settings.load_profile("repeatable")


@pytest.fixture(scope="session")
def shared_data():
    folder = os.environ.get("STARVERIFY_DATA")
    if not folder:
        pytest.skip("set STARVERIFY_DATA to the folder of benchmarks to run this test")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def edge():
    return Path(__file__).parent / "data" / "edge"


@pytest.fixture(scope="session")
def faults():
    return Path(__file__).parent / "data" / "faults"
