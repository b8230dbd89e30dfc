"""A network and a property that belong together."""

import os
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import TypeAlias

from starverify.errors import InputError
from starverify.formats.networks import read_network
from starverify.formats.nnet import in_units_of
from starverify.formats.vnnlib import read_vnnlib
from starverify.model.joining import side_by_side
from starverify.model.network import Network, Port
from starverify.model.property import DeclaredNetwork, DeclaredTensor, Property

# One file, or a file for each network that the query declares, by its name there.
NetworkFiles: TypeAlias = Path | Mapping[str, Path]


class QueryReader:
    """Keeps the last few files, since neighbouring instances often share one."""

    def __init__(self, read_property: Callable[[Path], Property] = read_vnnlib) -> None:
        self._network_at = lru_cache(2)(read_network)
        self._property_at = lru_cache(16)(read_property)

    def read(self, files: NetworkFiles, property_path: Path) -> tuple[Network, Property]:
        """The networks of a query that declares several are joined, side by side."""
        property_path = or_packed(property_path)
        unsafe = self._property_at(property_path)
        paths = [or_packed(path) for path in _file_of_each(unsafe.networks, files, property_path)]
        if not unsafe.networks:
            network = self._network_at(paths[0])
            _check_count("input", unsafe.input_size, network.input_size, paths[0], property_path)
            _check_count("output", unsafe.output_size, network.output_size, paths[0], property_path)
            return side_by_side(in_units_of(unsafe, [network])), unsafe
        networks = [
            self._as_declared(declared, path, property_path)
            for declared, path in zip(unsafe.networks, paths, strict=True)
        ]
        return side_by_side(in_units_of(unsafe, networks)), unsafe

    def _as_declared(self, declared: DeclaredNetwork, path: Path, query: Path) -> Network:
        network = self._network_at(path)
        _check_count("input tensor", len(declared.inputs), len(network.inputs), path, query)
        _check_count("output tensor", len(declared.outputs), len(network.outputs), path, query)
        computed = [tensor for tensor in declared.tensors if tensor.is_output]
        if len(computed) > len(declared.outputs):
            own = iter(network.outputs)
            names = [
                next(own).name if tensor.hidden_name is None else tensor.hidden_name
                for tensor in computed
            ]
            network = self._network_at(path, outputs=tuple(names))
        ports = network.inputs + network.outputs
        for tensor, port in zip(declared.inputs + computed, ports, strict=True):
            _check_shape(tensor, port, path, query)
        return network


def or_packed(path: Path) -> Path:
    """VNN-COMP's lists name `net.onnx`, and its benchmarks are published as `net.onnx.gz`."""
    packed = Path(f"{path}.gz")
    return packed if not os.access(path, os.F_OK) and os.access(packed, os.F_OK) else path


def _file_of_each(
    networks: Sequence[DeclaredNetwork], files: NetworkFiles, query: Path
) -> list[Path]:
    if not networks:
        paths = [files] if isinstance(files, Path) else list(files.values())
        if len(paths) != 1:
            raise InputError.in_file(query, f"needs one network, but {len(paths)} are given")
        return paths
    needed = [network.name for network in networks if network.equal_to is None]
    usage = f"use: starverify verify {query} " + " ".join(f"--network {n}=FILE" for n in needed)
    if isinstance(files, Path):
        if len(needed) > 1:
            raise InputError.in_file(query, f"needs a file for each of its networks; {usage}")
        files = {needed[0]: files}
    for name in files:
        if all(name != network.name for network in networks):
            raise InputError.in_file(query, f"declares no network {name!r}; {usage}")
    for name in needed:
        if name not in files:
            raise InputError.in_file(query, f"no file is given for the network {name!r}; {usage}")
    for network in networks:
        if network.equal_to and files.get(network.name) not in (None, files[network.equal_to]):
            message = f"{network.name!r} is equal to {network.equal_to!r}, but has another file"
            raise InputError.in_file(query, message)
    return [files[network.equal_to or network.name] for network in networks]


def _check_count(noun: str, declared: int, actual: int, path: Path, query: Path) -> None:
    if declared != actual:
        count = f"{declared} {noun}" + "s" * (declared != 1)
        raise InputError.in_file(query, f"declares {count}, but {path} has {actual}")


def _check_shape(tensor: DeclaredTensor, port: Port, path: Path, query: Path) -> None:
    """Queries drop axes of length 1, or flatten. Any other difference may be a wrong order."""
    declared, actual = ([n for n in shape if n != 1] for shape in (tensor.shape, port.shape))
    is_flattened = min(len(declared), len(actual)) == 1 and len(tensor.positions) == port.size
    if declared != actual and not is_flattened:
        raise InputError.in_file(
            query,
            f"{tensor.name} has the shape {list(tensor.shape)}, "
            f"but {port.name!r} in {path} has {list(port.shape)}",
            tensor.line,
        )
