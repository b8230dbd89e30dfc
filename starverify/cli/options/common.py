"""The options that the commands share."""

from collections.abc import Callable, Sequence
from dataclasses import fields
from functools import wraps
from pathlib import Path
from typing import Any, get_args

import click

from starverify.formats.results.instances import parse_seconds
from starverify.options import DEFAULT_METHOD, DEFAULT_OPTIONS, Arithmetic, Method, Options, Units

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

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object a line.")

units_option = click.option(
    "--units",
    type=click.Choice(get_args(Units), case_sensitive=False),
    help="For an NNet file: whether inputs and outputs are raw, as by default, or normalised.",
)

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
    """Add the methods' switches, `--arithmetic` and `--units`, and `gather_options`."""
    decorated = arithmetic_option(units_option(gather_options(command)))
    for switch in reversed(_SWITCHES):
        decorated = switch(decorated)
    return decorated
