"""The options of the commands that ask about a box of inputs, or refine bounds."""

from collections.abc import Callable
from fractions import Fraction
from typing import TYPE_CHECKING, TypeAlias

import click

from starverify.cli.options.common import (
    FILE_NAME,
    allow_vacuous_option,
    arithmetic_option,
    gather_options,
    json_option,
    reading_options,
    timeout_meaning,
)
from starverify.cli.options.images import decimal
from starverify.cli.options.resources import resource_options

if TYPE_CHECKING:
    from starverify.analysis.reading import InputRanges

Ends: TypeAlias = tuple[tuple[Fraction | str, Fraction | str], ...]


def box_option(meaning: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    return click.option("--box", type=_end, nargs=2, multiple=True, metavar="LO HI", help=meaning)


def _end(text: str) -> Fraction | str:
    return text if "pi" in text else decimal(text)


def region_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add an optional last argument, `property_name`, and `--box`, of which `region` takes one."""
    argument = click.argument("property_name", metavar="[PROP]", type=FILE_NAME, required=False)
    option = box_option(
        "In place of PROP: an input's range, like -pi pi/2, for each input or once for all."
    )
    return argument(option(command))


def region(property_name: str | None, box: Ends) -> "str | InputRanges":
    if bool(box) == (property_name is not None):
        raise click.UsageError("Give either PROP or --box.")
    from starverify.analysis.reading import InputRanges

    return InputRanges(box) if property_name is None else property_name


def question_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add what gives the arguments `options`, `resources`, `timeout` and `as_json`."""
    timeout = timeout_meaning("Stop after this time, print what is proved, and exit with 3.")
    limited = gather_options(resource_options(timeout(json_option(command))))
    return allow_vacuous_option(arithmetic_option(reading_options(limited)))
