"""What ties a saved set to its network, in a way that no later reader of networks changes."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from onnx import ModelProto, TensorProto

from starverify.errors import InputError
from starverify.formats.files import format_suffix, read_bytes
from starverify.formats.onnx.storage import LARGEST_MODEL
from starverify.model.network import Network


@dataclass(frozen=True)
class Fingerprint:
    """The hash of the network's files, and which of their tensors were the inputs and outputs."""

    sha256: str
    inputs: list[str]
    outputs: list[str]
    input_size: int
    output_size: int


def fingerprint(path: Path, network: Network) -> Fingerprint:
    # A pipe has nothing left to read, so all pipes would look alike.
    if not path.is_file():
        raise InputError.in_file(path, "must be a regular file to go with a saved set")
    content = read_bytes(path, LARGEST_MODEL)
    digest = hashlib.sha256(content)
    if format_suffix(path) != ".nnet":
        for location in _external_files(ModelProto.FromString(content)):
            digest.update(read_bytes(path.parent / location, LARGEST_MODEL))
    inputs, outputs = ([port.name for port in ports] for ports in (network.inputs, network.outputs))
    return Fingerprint(digest.hexdigest(), inputs, outputs, network.input_size, network.output_size)


def _external_files(model: ModelProto) -> list[str]:
    attached = (attribute.t for node in model.graph.node for attribute in node.attribute)
    return sorted(
        {
            entry.value
            for tensor in (*model.graph.initializer, *attached)
            if tensor.data_location == TensorProto.EXTERNAL
            for entry in tensor.external_data
            if entry.key == "location"
        }
    )
