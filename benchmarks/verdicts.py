"""Count the instances that starverify and its peers solve, and time them."""

import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TextIO

import click

from benchmarks.attempts import Attempt, AttemptLog
from benchmarks.instances import Outcome, read_instances
from benchmarks.printing import print_progress, print_table
from benchmarks.verifiers import Batch, Loop, Series, Verifier, starverify_loop

COLUMNS = [
    *("benchmark", "verifier", "solved", "wrong", "errors"),
    *("total (s)", "slowest (s)", "times the first", "target"),
]

# For whole benchmarks on two cores, at the default time limit.
BATCH_TARGETS = {
    "acasxu": "186; 60 times faster than nnenum; none over 5 s",
    "cersyve": "8",
    "cora": "8",
    "linearizenn": "30",
    "ml4acopf": "12",
    "mnist_fc": "33",
    "modern": "54",
    "nn4sys": "8",
    "reach_prob_density": "18",
    "reported": "all, but one may be UNKNOWN",
    "rl_benchmarks": "196, in 10 s",
    "safenlp": "290",
    "sat_relu": "35",
    "tllverifybench": "6",
}
LOOP_TARGETS = {"acasxu": "12 times faster than nnenum"}
TARGETS = {Batch().name: BATCH_TARGETS, starverify_loop().name: LOOP_TARGETS}


def summarise(benchmark: str, results: Mapping[str, Series]) -> Iterator[list[object]]:
    first = next(iter(results.values()))
    for verifier, series in results.items():
        yield [
            benchmark,
            verifier,
            f"{series.count(Outcome.SOLVED)} of {len(series.attempts)}",
            series.count(Outcome.WRONG),
            series.count(Outcome.ERROR),
            f"{series.seconds:.1f}",
            f"{max(attempt.seconds for attempt in series.attempts):.2f}",
            f"{series.seconds / first.seconds:.1f}",
            TARGETS.get(verifier, {}).get(benchmark, ""),
        ]


def parse_peer(text: str) -> Loop:
    name, _, template = text.partition("=")
    if not template or " " in name:
        raise click.BadParameter(f"`{text}` is not NAME=TEMPLATE")
    return Loop(name, template)


@click.command(context_settings={"show_default": True})
@click.argument("folders", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--batch/--no-batch", default=True, help="Measure one `starverify batch`.")
@click.option("--loop", is_flag=True, help="Measure a `starverify run` for each instance.")
@click.option(
    "--peer",
    "peers",
    multiple=True,
    type=parse_peer,
    metavar="NAME=TEMPLATE",
    help="Measure a command that has {network} {property} {timeout} {result} {jobs} filled in.",
)
@click.option("--options", default="", help="More options for starverify, such as '-m exact'.")
@click.option("--timeout", default=60.0, help="Shorten longer time limits to these seconds.")
@click.option("--every", default=1, type=click.IntRange(1), help="Take every Nth instance.")
@click.option("-j", "--jobs", default=2, help="The cores that each verifier is told to use.")
@click.option("--output", required=True, type=click.File("w"), help="The CSV file of attempts.")
def main(
    folders: tuple[Path, ...],
    batch: bool,
    loop: bool,
    peers: tuple[Loop, ...],
    options: str,
    timeout: float,
    every: int,
    jobs: int,
    output: TextIO,
) -> None:
    """Run verifiers on FOLDERS that hold instances.csv and expected.csv.

    The exit status is 1 if any verdict is wrong.
    """
    verifiers: list[Verifier] = [
        *([Batch(shlex.split(options))] if batch else []),
        *([starverify_loop(shlex.split(options))] if loop else []),
        *peers,
    ]
    if not verifiers:
        raise click.UsageError("With --no-batch, give --loop or --peer.")
    benchmarks = [read_instances(folder, timeout)[::every] for folder in folders]
    log = AttemptLog(output)

    def record(attempt: Attempt) -> None:
        log.add(attempt)
        print_progress(attempt)

    rows, wrong = [], 0
    for instances in filter(None, benchmarks):
        results = {each.name: each.attempt_all(instances, jobs, record) for each in verifiers}
        rows += summarise(instances[0].folder.name, results)
        wrong += sum(series.count(Outcome.WRONG) for series in results.values())
    print_table(COLUMNS, rows)
    if wrong:
        raise click.ClickException(f"wrong verdicts: {wrong}, marked in {output.name}")


if __name__ == "__main__":
    main()
