"""A command whose report from an earlier run never survives a later run, however that fails."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise, takewhile
from pathlib import Path
from typing import Any

import click


class ReportingCommand(click.Command):
    """Calls `revoke` on the file of `report_option` before the arguments are even parsed."""

    def __init__(
        self, *args: Any, report_option: str, revoke: Callable[[Path], None], **kwargs: Any
    ) -> None:
        super().__init__(*args, **kwargs)
        self._report_option, self._revoke = report_option, revoke

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        words = list(takewhile(lambda word: word != "--", args))
        is_completion = ctx.resilient_parsing
        if not is_completion and set(words).isdisjoint(ctx.help_option_names):
            for name in _values_of(self._report_option, words):
                self._revoke(Path(name))
        return super().parse_args(ctx, args)


def _values_of(option: str, words: Sequence[str]) -> Iterator[str]:
    for before, word in pairwise(["", *words]):
        if before == option or word.startswith(f"{option}="):
            yield word.removeprefix(f"{option}=")
