"""Help that stays readable in a narrow terminal."""

from collections.abc import Iterable

import click


class _Formatter(click.HelpFormatter):
    def write_dl(
        self, rows: Iterable[tuple[str, str]], col_max: int = 30, col_spacing: int = 2
    ) -> None:
        """click keeps 30 columns for the options' names, however few that leaves for the text."""
        super().write_dl(list(rows), min(col_max, self.width // 4), col_spacing)


class _Context(click.Context):
    formatter_class = _Formatter


def fit_help(command: click.Command) -> None:
    command.context_class = _Context
    # click wraps a summary that it is given, and cuts short one that it derives.
    command.short_help = (command.help or "").partition("\n")[0]
