"""`starverify check`: proofs against their networks and properties."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, get_args

import click

from starverify.cli.exits import Status
from starverify.cli.options.common import FILE_PATH, json_option
from starverify.errors import InputError, printable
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
    outcomes, statuses = [], [Status.OK]
    checks = check_all(proofs, Resources(jobs, serial_seconds=0 if len(proofs) > 1 else 1))
    for proof, outcome in zip(proofs, checks, strict=True):
        outcomes.append(outcome)
        if as_json:
            click.echo(check_json(proof, outcome))
        elif not isinstance(outcome, InputError):
            click.echo(check_line(proof, outcome))
        if isinstance(outcome, InputError):
            click.echo(f"Error: {outcome}", err=True)
            statuses.append(Status.BAD_INPUT)
        elif not outcome.is_valid:
            statuses.append(Status.VIOLATED)
        elif unmet := _unmet(outcome, expect, arithmetic):
            click.echo(f"Error: {printable(str(proof.proof))}: {unmet}", err=True)
            statuses.append(Status.VIOLATED)
    if len(files) == 2 and not as_json:
        click.echo(check_summary(outcomes))
    sys.exit(max(statuses))


def _unmet(
    proof: "ProofCheck", expect: Verdict | None, arithmetic: Arithmetic | None
) -> str | None:
    if expect not in (None, proof.verdict):
        return f"it shows {proof.verdict}, and --expect asks for {expect}"
    if arithmetic not in (None, proof.arithmetic):
        return f"its arithmetic is {proof.arithmetic}, and --arithmetic asks for {arithmetic}"
    return None
