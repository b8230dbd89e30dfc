"""Reading files in order to describe them, with all of their faults at once."""

from dataclasses import dataclass
from pathlib import Path

from starverify.analysis.reading import read_network
from starverify.errors import InputError
from starverify.formats.networks import unsupported_in
from starverify.formats.queries import QueryReader
from starverify.formats.vnnlib import read_vnnlib
from starverify.graph.network import Network
from starverify.graph.property import Property


@dataclass(frozen=True)
class Inspection:
    """What could be read, and a message for each fault."""

    network: Network | None
    unsafe: Property | None
    faults: list[str]


def inspect_files(network_path: Path, property_path: Path | None = None) -> Inspection:
    mismatch = []
    if property_path:
        try:
            return Inspection(
                *QueryReader(read_network=read_network).read(network_path, property_path), []
            )
        except InputError as error:
            mismatch.append(str(error))
    # Each file is read alone, so that a fault in one hides nothing of the other.
    network, unsafe, faults = None, None, []
    try:
        network = read_network(network_path)
    except InputError as error:
        faults += unsupported_in(network_path) or [str(error)]
    try:
        unsafe = read_vnnlib(property_path) if property_path else None
    except InputError as error:
        faults.append(str(error))
    return Inspection(network, unsafe, faults or mismatch)
