"""The proofs of a batch, which share a folder."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from starverify.analysis.batch.tasks import Task
from starverify.analysis.checking import ProofFiles
from starverify.errors import InputError
from starverify.formats.output_files import PROOF, check_outputs, failures_named
from starverify.formats.proofs import proof_name
from starverify.formats.results.cells import is_loop
from starverify.formats.results.instances import read_instances


def with_proofs(tasks: Sequence[Task], folder: Path) -> list[Task]:
    """Makes the folder. Raises InputError unless each proof can be written there."""
    if loop := next((task for task in tasks if is_loop(task.network)), None):
        raise InputError(f"no proof can be written: {loop.network}: it is a closed loop")
    with failures_named(folder):
        folder.mkdir(parents=True, exist_ok=True)
    tasks = [
        replace(each, proof=folder / proof_name(each.network, each.property)) for each in tasks
    ]
    for task in tasks:
        check_outputs([(task.proof, PROOF)], [])
    return tasks


def listed_proofs(listing: Path, folder: Path) -> list[ProofFiles]:
    """Those that `with_proofs` names for the instances of this list."""
    return [
        ProofFiles(
            listing.parent / each.network,
            listing.parent / each.property,
            folder / proof_name(each.network, each.property),
        )
        for each in read_instances(listing)
    ]
