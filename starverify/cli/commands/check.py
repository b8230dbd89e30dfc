"""`starverify check`: proofs against their networks and properties."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, get_args

import click

from starverify.cli.exits import Status
from starverify.cli.options.common import FILE_PATH, json_option
from starverify.errors import InputError
from starverify.options import Arithmetic
from starverify.parallel.resources import Resources
from starverify.verification.result import Verdict

if TYPE_CHECKING:
    from starverify.analysis.checking import ProofCheck


@click.command()
@click.argument("files", metavar="NET PROP PROOF", type=FILE_PATH, nargs=-1, required=True)
@click.option(
    "--expect",
    type=click.Choice([Verdict.SAFE, Verdict.UNSAFE], case_sensitive=False),
    help="Exit with 1 unless this is the verdict that each proof shows.",
)
@click.option(
    "--arithmetic",
    type=click.Choice(get_args(Arithmetic)),
    help="Exit with 1 unless each proof is in this arithmetic.",
)
@click.option(
    "-j",
    "--jobs",
    type=click.IntRange(min=1),
    metavar="N",
    help="Proofs to check at once; by default, one for each available core.",
)
@json_option
def check(
    files: tuple[Path, ...],
    expect: Verdict | None,
    arithmetic: Arithmetic | None,
    jobs: int | None,
    as_json: bool,
) -> None:
    """Check a proof from `run --proof`, or those from `batch --proofs`.

    The checker is a small separate package, which reads the network and the property itself.
    The exit status is 0 if the proof is valid, 1 if it is not, and 2 for bad input.

    \b
    Examples:
      starverify check net.onnx prop.vnnlib net.proof --expect safe
      starverify check instances.csv proofs
    """
    from starverify.analysis.batch.proof_folders import listed_proofs
    from starverify.analysis.checking import ProofFiles, check_all
    from starverify.report.text.checks import check_json, check_line, check_summary

    if len(files) != 3 and not (len(files) == 2 and files[1].is_dir()):
        raise click.UsageError("Give NET PROP PROOF, or INSTANCES.csv and its folder of proofs.")
    proofs = [ProofFiles(*files)] if len(files) == 3 else listed_proofs(*files)
    outcomes = []
    checks = check_all(proofs, Resources(jobs, serial_seconds=0 if len(proofs) > 1 else 1))
    for proof, outcome in zip(proofs, checks, strict=True):
        outcomes.append(outcome)
        if isinstance(outcome, InputError):
            click.echo(f"Error: {outcome}", err=True)
        elif not as_json:
            click.echo(check_line(proof, outcome))
        if as_json:
            click.echo(check_json(proof, outcome))
    if len(files) == 2 and not as_json:
        click.echo(check_summary(outcomes))
    sys.exit(max((_status(each, expect, arithmetic) for each in outcomes), default=Status.OK))


def _status(
    outcome: "ProofCheck | InputError", expect: Verdict | None, arithmetic: Arithmetic | None
) -> Status:
    if isinstance(outcome, InputError):
        return Status.BAD_INPUT
    is_as_asked = expect in (None, outcome.verdict) and arithmetic in (None, outcome.arithmetic)
    return Status.OK if outcome.is_valid and is_as_asked else Status.VIOLATED
