"""Validate the arguments of the Python API, as click does for the command line."""

from numbers import Integral, Real
from os import PathLike
from pathlib import Path
from typing import Any

from starverify.analysis.batch.tasks import Task
from starverify.analysis.robustness.attacks import Goal, Label, OutputRange, interval
from starverify.errors import InputError
from starverify.formats.queries import Networks, PropertySource, name_of
from starverify.options import Method, Options
from starverify.parallel.resources import Resources


def task(
    network: Networks,
    unsafe: PropertySource,
    name: Method | str,
    options: Options,
    timeout: float | None,
) -> Task:
    names = name_of(network, "the network"), name_of(unsafe, "the property")
    return Task(*names, method(name), seconds(timeout), options=options, given=(network, unsafe))


def method(name: Method | str) -> Method:
    try:
        return Method(str(name).lower())
    except ValueError:
        raise InputError(f"method must be one of {', '.join(Method)}, not {name!r}") from None


def seconds(timeout: object) -> float | None:
    if timeout is None:
        return None
    if not (isinstance(timeout, Real) and float(timeout) > 0):
        raise InputError(f"timeout must be a positive number of seconds, not {timeout!r}")
    return float(timeout)


def path(name: str, given: object) -> Path:
    if not isinstance(given, str | PathLike):
        raise InputError(f"{name} must be the path of a file, not {given!r}")
    return Path(given)


def whole(name: str, number: object, least: int) -> int:
    if not (isinstance(number, Integral) and int(number) >= least):
        raise InputError(f"{name} must be a whole number of at least {least}, not {number!r}")
    return int(number)


def resources(jobs: int | None, max_memory: int | None, client: Any) -> Resources:
    if client is not None and not hasattr(client, "scheduler_info"):
        raise InputError(f"client must be a distributed.Client, not {client!r}")
    return Resources(
        None if jobs is None else whole("jobs", jobs, least=1),
        None if max_memory is None else whole("max_memory", max_memory, least=2**20),
        client,
    )


def goal(label: int | None, output_range: Any) -> Goal | None:
    if output_range is None:
        return None if label is None else Label(whole("label", label, least=0))
    if label is not None:
        raise InputError("give label or output_range, but not both")
    return OutputRange(*interval("output_range", output_range))
