"""A command whose reports from an earlier run never survive a later run, however that fails."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import pairwise, takewhile
from pathlib import Path
from typing import Any

import click

_TYPED = "starverify.typed"


class ReportingCommand(click.Command):
    """`revokers` has a function for each option that names a report. It is called on that file
    before the arguments are even parsed."""

    def __init__(
        self, *args: Any, revokers: Mapping[str, Callable[[Path], None]], **kwargs: Any
    ) -> None:
        super().__init__(*args, **kwargs)
        self._revokers = revokers

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta[_TYPED] = ["starverify", self.name, *args]
        words = list(takewhile(lambda word: word != "--", args))
        is_completion = ctx.resilient_parsing
        if not is_completion and set(words).isdisjoint(ctx.help_option_names):
            for option, revoke in self._revokers.items():
                for name in _values_of(option, words):
                    revoke(Path(name))
        return super().parse_args(ctx, args)


def typed_command() -> list[str]:
    """The words of the `ReportingCommand` that is running."""
    return list(click.get_current_context().meta[_TYPED])


def _values_of(option: str, words: Sequence[str]) -> Iterator[str]:
    for before, word in pairwise(["", *words]):
        if before == option or word.startswith(f"{option}="):
            yield word.removeprefix(f"{option}=")
