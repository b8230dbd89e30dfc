"""A network from a file of any supported format."""

from collections.abc import Sequence
from pathlib import Path

from starverify.errors import InputError
from starverify.formats.files import format_suffix
from starverify.formats.nnet import read_nnet
from starverify.formats.onnx import faulty_nodes, read_onnx
from starverify.model.network import Network


def read_network(
    path: str | Path, *, inputs: Sequence[str] | None = None, outputs: Sequence[str] | None = None
) -> Network:
    """Read NNet if the name ends in `.nnet` or `.nnet.gz`, and otherwise ONNX.

    `inputs` puts the graph's inputs in another order. `outputs` names the tensors to compute in
    place of the graph's outputs, and hidden ones may be among them.
    """
    if format_suffix(path) != ".nnet":
        return read_onnx(path, inputs=inputs, outputs=outputs)
    network = read_nnet(path)
    for names, (port,) in ((inputs, network.inputs), (outputs, network.outputs)):
        if names is not None and list(names) != [port.name]:
            message = f"an NNet file has only the tensor {port.name!r}, and not {list(names)}"
            raise InputError.in_file(path, message)
    return network


def unsupported_in(path: str | Path) -> list[str]:
    """A message for each node of an ONNX file that cannot be read. Other faults are left out."""
    try:
        faults = [] if format_suffix(path) == ".nnet" else faulty_nodes(path)
    except InputError:
        return []
    return [f"{path}: {fault}" for fault in faults]
