"""Draw a cactus plot: how many instances each verifier solves within a given time."""

from collections.abc import Sequence
from itertools import cycle
from pathlib import Path

import click
from matplotlib.figure import Figure

from benchmarks.attempts import Attempt, read_attempts
from benchmarks.instances import Outcome


def solved_times(attempts: Sequence[Attempt]) -> dict[str, list[float]]:
    """Each verifier's times on the instances that it solved, fastest first."""
    times: dict[str, list[float]] = {attempt.verifier: [] for attempt in attempts}
    for attempt in sorted(attempts, key=lambda attempt: attempt.seconds):
        if attempt.outcome is Outcome.SOLVED:
            times[attempt.verifier].append(attempt.seconds)
    return times


def draw(attempts: Sequence[Attempt], title: str) -> Figure:
    figure = Figure(figsize=(7, 4.2), layout="constrained")
    axes = figure.subplots()
    for (verifier, times), marker in zip(solved_times(attempts).items(), cycle("os^Dv")):
        tried = sum(attempt.verifier == verifier for attempt in attempts)
        label = f"{verifier} ({len(times)} of {tried})"
        axes.plot(range(1, len(times) + 1), times, marker=marker, markersize=2.5, label=label)
    axes.set(title=title, xlabel="Instances solved", ylabel="Seconds per instance", yscale="log")
    axes.set_xlim(left=0)
    axes.locator_params(axis="x", integer=True)
    axes.yaxis.set_major_formatter("{x:g}")
    axes.grid(alpha=0.3)
    axes.legend()
    return figure


@click.command()
@click.argument("results", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--output", required=True, type=Path, help="An SVG or PNG file.")
@click.option("--benchmark", help="Plot only this benchmark.")
@click.option("--title", help="The default names the benchmarks.")
def main(results: tuple[Path, ...], output: Path, benchmark: str | None, title: str | None) -> None:
    """Plot RESULTS, which are CSV files from benchmarks.verdicts."""
    attempts = [
        attempt
        for path in results
        for attempt in read_attempts(path)
        if benchmark in (None, attempt.benchmark)
    ]
    if not any(attempt.outcome is Outcome.SOLVED for attempt in attempts):
        raise click.ClickException("there is no solved instance to plot")
    title = title or ", ".join(sorted({attempt.benchmark for attempt in attempts}))
    draw(attempts, title).savefig(output, dpi=150)


if __name__ == "__main__":
    main()
