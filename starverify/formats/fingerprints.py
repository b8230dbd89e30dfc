"""Hashes that tie a stored result to its files. They are the same in every release."""

import hashlib
from collections.abc import Callable
from pathlib import Path

from starverify.errors import InputError
from starverify.formats.files import read_bytes
from starverify.formats.onnx.parsing import parse_model
from starverify.formats.onnx.protos import TensorProto
from starverify.formats.onnx.storage import LARGEST_MODEL
from starverify.frozen import frozen
from starverify.graph.limits import ModelError
from starverify.graph.network import Network


@frozen(eq=True)
class Fingerprint:
    """The hash of the network's files, and which of their tensors were the inputs and outputs.

    A query may fix dynamic axes, so one file can be several functions. Sets that were saved before
    that was possible have no `input_shapes`.
    """

    sha256: str
    inputs: list[str]
    outputs: list[str]
    input_size: int
    output_size: int
    input_shapes: list[list[int]] | None


def fingerprint(path: Path, network: Network) -> Fingerprint:
    inputs, outputs = ([port.name for port in ports] for ports in (network.inputs, network.outputs))
    sizes, shapes = (network.input_size, network.output_size), [[*p.shape] for p in network.inputs]
    return Fingerprint(files_sha256(path), inputs, outputs, *sizes, shapes)


def files_sha256(path: Path, on_file: Callable[[Path], None] = lambda file: None) -> str:
    """The hash of the unpacked file, followed by its external data if it is an ONNX model.

    `on_file` is called with each file before it is read.
    """

    def read(file: Path) -> bytes:
        on_file(file)
        # A pipe can be read only once.
        if file.exists() and not file.is_file():
            raise InputError.in_file(file, "must be a regular file to go with a saved set")
        return read_bytes(file, LARGEST_MODEL)

    content = read(path)
    digest = hashlib.sha256(content)
    for location in _external_files(content):
        if (path.parent / location).resolve().is_relative_to(path.parent.resolve()):
            digest.update(read(path.parent / location))
    return digest.hexdigest()


def _external_files(content: bytes) -> list[str]:
    if b"location" not in content:
        return []
    try:
        model = parse_model(content)
    except ModelError:
        return []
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
