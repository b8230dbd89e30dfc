"""Reads files in order to describe them, and collects all of their faults."""

from pathlib import Path
from typing import NamedTuple, Unpack

from starverify.analysis.reading import read_network
from starverify.errors import InputError
from starverify.formats.networks import read_as, unsupported_in
from starverify.formats.queries import QueryReader, or_packed
from starverify.formats.results.cells import locate_networks
from starverify.formats.vnnlib import read_vnnlib
from starverify.frozen import frozen
from starverify.graph.agreement import check_agreement, check_on_regions, usual_probes
from starverify.graph.limits import ModelError
from starverify.graph.network import Network
from starverify.graph.property import Property
from starverify.options import Reading


class CheckedNetwork(NamedTuple):
    network: Network
    # The largest difference from the runtime, in the property's regions if there are any.
    gap: float


@frozen(eq=True)
class Inspection:
    """What could be read, with each network under its heading, and a message for each fault."""

    networks: dict[str, CheckedNetwork]
    unsafe: Property | None
    faults: list[str]


def inspect_files(
    given: str,
    property_path: Path | None = None,
    *,
    allow_vacuous: bool = False,
    **reading: Unpack[Reading],
) -> Inspection:
    """`given` is a network's file, or a list of pairs of a name and a file, as `run` takes it."""
    files = locate_networks(given, Path())
    mismatch = []
    if property_path:
        reader = QueryReader(read_network=read_network)
        try:
            query = reader.read(files, property_path, allow_vacuous=allow_vacuous, **reading)
            checked = CheckedNetwork(query[0], check_on_regions(*query))
            return Inspection({given: checked}, query[1], [])
        except ModelError as error:
            mismatch.append(f"{given}: {error}")
        except InputError as error:
            mismatch.append(str(error))

    # Each file is read alone, so that a fault in one hides nothing of the others.
    paths = [files] if isinstance(files, Path) else dict.fromkeys(files.values())
    networks, unsafe, faults = {}, None, []
    for path in map(or_packed, paths):
        try:
            network = read_as(read_network, path, **reading)
            gap = check_agreement(network, usual_probes(network.input_size))
            networks[str(path)] = CheckedNetwork(network, gap)
        except InputError as error:
            faults += unsupported_in(path, **reading) or [str(error)]
    try:
        if property_path:
            unsafe = read_vnnlib(or_packed(property_path), allow_vacuous=True)
    except InputError as error:
        faults.append(str(error))
    return Inspection(networks, unsafe, faults or mismatch)
