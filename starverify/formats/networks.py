"""A network from a file of any supported format, or from memory."""

from collections.abc import Callable, Sequence
from math import prod
from pathlib import Path
from typing import TypeAlias, Unpack, get_args

from starverify.errors import InputError
from starverify.formats.files import format_suffix
from starverify.formats.nnet import NnetNetwork, read_nnet
from starverify.formats.onnx import faulty_nodes, read_onnx
from starverify.formats.onnx.protos import ModelProto
from starverify.graph.network import Network, Port
from starverify.options import Reading, Units

NetworkSource: TypeAlias = str | Path | ModelProto | Network

_CHECKPOINTS = (".ckpt", ".h5", ".keras", ".pt", ".pt2", ".pth", ".safetensors")
_EXPORT = "export the model to ONNX first, as with torch.onnx.export"


def read_network(
    source: NetworkSource,
    *,
    units: Units | None = None,
    inputs: Sequence[str] | None = None,
    outputs: Sequence[str] | None = None,
    shapes: Sequence[Sequence[int]] | None = None,
) -> Network:
    """Reads in this process. The public `starverify.read_network` documents the arguments."""
    if units not in (None, *get_args(Units)):
        raise InputError(f"units must be 'raw' or 'normalised', not {units!r}")
    if not isinstance(source, NetworkSource):
        found = type(source).__name__
        advice = f"; {_EXPORT}" * hasattr(source, "state_dict")
        raise InputError(
            f"a network must be a path, an ONNX model or a Network, not a {found}{advice}"
        )
    if isinstance(source, Network):
        network, name = source, "the network"
        if units and isinstance(source, NnetNetwork):
            network = source.in_units(units)
    elif isinstance(source, ModelProto) or format_suffix(source) != ".nnet":
        try:
            return read_onnx(source, inputs=inputs, outputs=outputs, shapes=shapes)
        except InputError as error:
            if isinstance(source, ModelProto) or format_suffix(source) not in _CHECKPOINTS:
                raise
            raise InputError(f"{error}; {_EXPORT}") from error
    else:
        network, name = read_nnet(source, units), str(source)
    for wanted, ports in ((inputs, network.inputs), (outputs, network.outputs)):
        if wanted is not None and list(wanted) != [port.name for port in ports]:
            raise InputError.in_file(name, f"the tensors {list(wanted)} need an ONNX graph")
    return network


def read_as(
    read: Callable[..., Network], source: NetworkSource, **reading: Unpack[Reading]
) -> Network:
    """`read` with the user's options. Their shapes must fit the network's inputs."""
    network, shapes = read(source, **reading), reading.get("shapes")
    ports = network.inputs
    if shapes and ports and not (len(shapes) == len(ports) and all(map(fits, shapes, ports))):
        given, actual = (
            " and ".join(map(str, map(list, each)))
            for each in (shapes, [port.shape for port in ports])
        )
        name = source if isinstance(source, str | Path) else "the network"
        raise InputError.in_file(name, f"the shape of its input is {actual}, and not {given}")
    return network


def fits(shape: Sequence[int], port: Port) -> bool:
    """A user may drop axes of length 1, or flatten. Other differences may be transpositions."""
    stated, actual = ([n for n in each if n != 1] for each in (shape, port.shape))
    return stated == actual or (min(len(stated), len(actual)) == 1 and prod(shape) == port.size)


def unsupported_in(path: str | Path, **reading: Unpack[Reading]) -> list[str]:
    """A message for each node of an ONNX file that cannot be read. Other faults are left out."""
    try:
        tensors = reading.get("outputs"), reading.get("shapes")
        faults = [] if format_suffix(path) == ".nnet" else faulty_nodes(path, *tensors)
    except InputError:
        return []
    return [f"{path}: {fault}" for fault in faults]
