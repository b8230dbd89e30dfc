"""Queries read as the standard's `verify` must read them."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Unpack

from starverify.errors import InputError
from starverify.formats.files import format_suffix
from starverify.formats.queries import QueryReader
from starverify.formats.vnnlib import UnboundedInputError, read_vnnlib
from starverify.frozen import frozen
from starverify.graph.network import Network
from starverify.graph.property import Property
from starverify.options import Reading


@frozen(eq=True)
class StrictQuery:
    """If `is_windowed`, `unsafe` has only a part of the query's unbounded input region."""

    network: Network
    unsafe: Property
    is_windowed: bool
    warnings: tuple[str, ...]


def read_strictly(
    query: Path,
    files: Mapping[str, Path],
    read_network: Callable[..., Network],
    **reading: Unpack[Reading],
) -> StrictQuery:
    """The standard allows unbounded inputs and vacuous queries, but no extra file or wrong type."""

    def read(windowed: bool) -> tuple[Network, Property]:
        reader = QueryReader(partial(read_vnnlib, windowed=windowed), read_network)
        return reader.read(files, query, allow_vacuous=True, **reading)

    is_windowed = False
    try:
        network, unsafe = read(is_windowed)
    except UnboundedInputError:
        is_windowed = True
        network, unsafe = read(is_windowed)
    warnings = _check_files_and_types(network, unsafe, query, files)
    return StrictQuery(network, unsafe, is_windowed, tuple(warnings))


def _check_files_and_types(
    network: Network, unsafe: Property, query: Path, files: Mapping[str, Path]
) -> list[str]:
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
    return warnings
