import pytest
from click.testing import CliRunner

from starverify.cli.group import starverify


@pytest.fixture
def cli(edge, monkeypatch):
    """Run a command line in the folder of the edge cases."""
    monkeypatch.chdir(edge)
    return lambda line, *more: CliRunner().invoke(starverify, [*line.split(), *map(str, more)])


@pytest.fixture
def engine(monkeypatch):
    """Put a function in the place of `verify_all`."""
    return lambda stand_in: monkeypatch.setattr("starverify.cli.printing.verify_all", stand_in)
