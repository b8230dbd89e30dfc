"""The options that the commands share."""

import re
from collections.abc import Callable, Sequence
from dataclasses import fields
from functools import wraps
from pathlib import Path
from typing import Any, get_args

import click

from starverify.formats.results.cells import parse_seconds
from starverify.options import DEFAULT_METHOD, DEFAULT_OPTIONS, Arithmetic, Method, Options, Units
from starverify.verification.result import Verdict

# The readers check the files, so that a missing one fails only its own instances.
FILE_NAME = click.Path(readable=False)
FILE_PATH = click.Path(readable=False, path_type=Path)


class _MethodChoice(click.Choice[Method]):
    """A method by its value, `abstract-domain`, where click would take its name."""

    def __init__(self) -> None:
        super().__init__(Method, case_sensitive=False)

    def normalize_choice(self, choice: object, ctx: click.Context | None) -> str:
        return str(choice).lower()


method_option = click.option(
    "-m",
    "--method",
    type=_MethodChoice(),
    default=DEFAULT_METHOD.value,
    show_default=True,
    help="How to verify.",
)


def methods_option(default: Sequence[Method], meaning: str) -> Callable[[Any], Any]:
    """`-m` for a command that compares several."""
    return click.option(
        *("-m", "--method", "methods"),
        type=_MethodChoice(),
        multiple=True,
        default=[method.value for method in default],
        show_default=True,
        help=meaning,
    )


def timeout_meaning(meaning: str) -> Callable[[Any], Any]:
    return click.option("--timeout", type=parse_seconds, metavar="SECONDS", help=meaning)


timeout_option = timeout_meaning("Give up on an instance after this time, and answer UNKNOWN.")

expect_option = click.option(
    "--expect",
    type=click.Choice([Verdict.SAFE, Verdict.UNSAFE], case_sensitive=False),
    help="Exit with 0 if this is the verdict, and with 1 if not.",
)

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object a line.")

report_option = click.option(
    *("--report", "page"),
    type=FILE_PATH,
    metavar="FILE.html",
    help="Write a page for an assessor, with the properties, verdicts, hashes and assumptions.",
)


def _shape(text: str) -> tuple[int, ...]:
    if not re.fullmatch(r" *0*[1-9][0-9]*( *, *0*[1-9][0-9]*)* *", text):
        raise ValueError(f"{text!r} is no shape; give positive lengths, as in 1,3,32,32")
    return tuple(map(int, text.split(",")))


_units_option = click.option(
    "--units",
    type=click.Choice(get_args(Units), case_sensitive=False),
    help="For an NNet file: whether inputs and outputs are raw, as by default, or normalised.",
)

_shape_option = click.option(
    *("--shape", "shapes"),
    type=_shape,
    multiple=True,
    metavar="N,N,...",
    help="The shape of an input with dynamic axes, such as 1,3,32,32. Give one for each input.",
)

_outputs_option = click.option(
    *("--output-tensor", "outputs"),
    multiple=True,
    metavar="NAME",
    help="Take this tensor of an ONNX file as the output, and not all of its outputs. Repeatable.",
)


def reading_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options that say how a network's file is read."""
    return _units_option(_shape_option(_outputs_option(command)))


allow_vacuous_option = click.option(
    "--allow-vacuous",
    is_flag=True,
    help="Accept a property that holds whatever the network is, and do not take it for a typo.",
)

arithmetic_option = click.option(
    "--arithmetic",
    type=click.Choice(get_args(Arithmetic), case_sensitive=False),
    default=DEFAULT_OPTIONS.arithmetic,
    show_default=True,
    help="float also covers every run of the file in its own types; real covers the reals alone.",
)

# Each has the name of its field in `Options`.
_SWITCHES: tuple[Callable[[Callable[..., None]], Callable[..., None]], ...] = (
    click.option(
        "--prefilter/--no-prefilter",
        default=True,
        show_default=True,
        help="For exact and approx: skip the LPs of neurons that the zonotope shows to be stable.",
    ),
    click.option(
        "--lp-bounds", is_flag=True, help="For abstract-domain: tighten the neurons' ranges by LPs."
    ),
    click.option(
        "--falsify/--no-falsify",
        default=True,
        show_default=True,
        help="For auto: between steps of the proof, attack the property by sampling and PGD.",
    ),
    click.option(
        "--seed",
        type=click.IntRange(min=0),
        default=0,
        show_default=True,
        metavar="N",
        help="For auto: the seed of those attacks.",
    ),
)


def gather_options(command: Callable[..., None]) -> Callable[..., None]:
    """Pass the flags above it that are fields of `Options` as one argument, `options`."""

    @wraps(command)
    def gathered(**arguments: Any) -> None:
        names = arguments.keys() & {field.name for field in fields(Options)}
        given = {name: arguments.pop(name) for name in names}
        command(options=Options(**given), **arguments)

    return gathered


def method_switches(command: Callable[..., None]) -> Callable[..., None]:
    """Add the methods' switches, `--arithmetic`, `reading_options` and `gather_options`."""
    decorated = arithmetic_option(reading_options(gather_options(command)))
    for switch in reversed(_SWITCHES):
        decorated = switch(decorated)
    return decorated
