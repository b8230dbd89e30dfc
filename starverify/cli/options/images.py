"""The options that the commands on images share."""

import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import click


def decimal(text: str) -> Fraction:
    """The number as it is typed, and not the float nearest to it. It may be a ratio: 2/255."""
    dividend, slash, divisor = text.partition("/")
    if slash and "/" not in divisor and decimal(divisor):
        return _ordinary(text, decimal(dividend) / decimal(divisor))
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    return _ordinary(text, number)


def _ordinary(text: str, number: float | Fraction) -> Fraction:
    if not (size := max(number, -number)) < 1e100 or 0 < size < 1e-100:
        raise ValueError(f"{text!r} is not a decimal number of ordinary size")
    return Fraction(str(number))


def positive(text: str) -> Fraction:
    if (number := decimal(text)) <= 0:
        raise ValueError(f"{text} is not above zero")
    return number


def _check_order(ctx: click.Context, option: click.Parameter, ends: Any) -> Any:
    if ends and ends[0] >= ends[1]:
        raise click.BadParameter("LO must be below HI")
    return ends


def _interval_option(flag: str, meaning: str) -> Callable[[Any], Any]:
    return click.option(
        flag, type=decimal, nargs=2, metavar="LO HI", callback=_check_order, help=meaning
    )


scale_option = click.option(
    "--scale",
    type=positive,
    metavar="S",
    help="Divide the pixels by this; by default 255 for PNG and uint8, and 1 for values up to 1.",
)

index_option = click.option(
    "--index",
    type=click.IntRange(min=0),
    metavar="I",
    help="Which image of a file with several, counted from 0.",
)

clip_option = _interval_option("--clip", "Keep the scaled inputs in this range, such as 0 1.")

output_range_option = _interval_option(
    "--output-range", "Robust means that the outputs stay strictly in this range."
)
