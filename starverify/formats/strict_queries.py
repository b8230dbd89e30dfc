"""Queries read with the further checks that the standard's `verify` must make."""

from collections.abc import Mapping
from pathlib import Path

from starverify.errors import InputError
from starverify.formats.files import format_suffix
from starverify.formats.queries import QueryReader
from starverify.model.network import Network
from starverify.model.property import Property


def read_strictly(query: Path, files: Mapping[str, Path]) -> tuple[Network, Property, list[str]]:
    """The network, the property and warnings. A needless file or a wrong type is refused."""
    network, unsafe = QueryReader().read(files, query)
    ports = {False: iter(network.inputs), True: iter(network.outputs)}
    warnings = []
    for declared in unsafe.networks:
        if declared.equal_to and declared.name in files:
            message = f"{declared.name!r} is equal to {declared.equal_to!r}, so it takes no file"
            raise InputError.in_file(query, message)
        path = files[declared.equal_to or declared.name]
        # An isomorphic network may have other types than its original, whose file it can share.
        shares_file = files.get(declared.isomorphic_to or "") == path
        for tensor in declared.tensors:
            actual = next(ports[tensor.is_output]).element_type.name
            if tensor.standard_type in ("real", actual) or format_suffix(path) == ".nnet":
                continue
            message = f"{tensor.name} has the type {tensor.element_type}, but {actual} in {path}"
            mismatch = InputError.in_file(query, message, tensor.line)
            if not shares_file:
                raise mismatch
            warnings.append(f"{mismatch}; the file's type is used")
    return network, unsafe, warnings
