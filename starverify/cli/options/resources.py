"""The options that say what a command may use: processes, memory and a cluster."""

import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import wraps
from typing import TYPE_CHECKING, Any

import click

from starverify.errors import InputError
from starverify.parallel.memory import refusing_huge_allocations
from starverify.parallel.resources import Resources

if TYPE_CHECKING:
    from distributed import Client

_SIZE = re.compile(r"\s*(\d{1,15}(?:\.\d*)?|\.\d+)\s*([kmgt])(?:i?b)?\s*", re.IGNORECASE)
# Python and the libraries alone take about half of this.
_LEAST_MEBIBYTES = 200
_SECONDS_TO_CLOSE = 0.25


def parse_size(text: str) -> int:
    """Bytes from a size like `8G` or `1.5 GiB`. Units are powers of 1024, as in SLURM."""
    if not (match := _SIZE.fullmatch(text)):
        raise ValueError(f"expected a size with a unit, like 500M or 8G, and not {text!r}")
    size = int(float(match[1]) * 1024 ** ("kmgt".index(match[2].lower()) + 1))
    if size < _LEAST_MEBIBYTES * 2**20:
        raise ValueError(f"starverify needs at least {_LEAST_MEBIBYTES}M")
    return size


_OPTIONS = (
    click.option(
        "-j",
        "--jobs",
        type=click.IntRange(min=1),
        metavar="N",
        help="Processes to use; by default, one for each available core.",
    ),
    click.option(
        "--max-memory",
        type=parse_size,
        metavar="SIZE",
        help="Answer UNKNOWN rather than take more than this, like 8G, in all processes together; "
        "by default, nearly all that the machine or container has free.",
    ),
    click.option(
        "--scheduler",
        metavar="ADDRESS",
        help="Work on the Dask cluster at this address, like tcp://host:8786.",
    ),
)


def resource_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add these options, which the command gets as one argument, `resources`."""

    @wraps(command)
    def gathered(
        jobs: int | None, max_memory: int | None, scheduler: str | None, **arguments: Any
    ) -> None:
        with ExitStack() as stack:
            client = None if scheduler is None else stack.enter_context(_connected(scheduler))
            stack.enter_context(refusing_huge_allocations(max_memory))
            command(resources=Resources(jobs, max_memory, client), **arguments)

    decorated: Callable[..., None] = gathered
    for option in reversed(_OPTIONS):
        decorated = option(decorated)
    return decorated


@contextmanager
def _connected(address: str) -> Iterator["Client"]:
    import logging

    try:
        from distributed import Client
    except ImportError:
        extra = "the extra `cluster`: run `pip install distributed`"
        raise InputError(f"--scheduler needs Dask, which is in {extra}") from None
    if not address.strip():
        raise InputError("--scheduler needs an address, like tcp://host:8786")
    # Each failure of the cluster reaches the user as one of our errors, and needs no second report.
    logging.disable()
    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {address}: {error}") from None
    try:
        if not client.nthreads():
            click.echo(f"Warning: the cluster at {address} has no workers yet", err=True)
        yield client
    finally:
        with suppress(OSError):
            client.close(timeout=_SECONDS_TO_CLOSE)
