"""Reads a network with its property, and checks that they fit each other."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path
from typing import Self, TypeAlias, Unpack

from starverify.errors import InputError
from starverify.formats.files import format_suffix
from starverify.formats.networks import NetworkSource, fits, read_as, read_network
from starverify.formats.nnet import check_units
from starverify.formats.onnx import OpenAxisError
from starverify.formats.vnnlib import read_vnnlib
from starverify.frozen import frozen
from starverify.graph.joining import side_by_side
from starverify.graph.network import Network, Port
from starverify.graph.property import DeclaredNetwork, DeclaredTensor, Property
from starverify.options import Reading

# One network, or one for each that the query declares, by its name there.
Networks: TypeAlias = NetworkSource | Mapping[str, NetworkSource]
PropertySource: TypeAlias = str | Path | Property


@frozen
class Query:
    """A network and a property that fit each other. `file` is the network's, if it has just one."""

    network: Network
    property: Property
    file: Path | None = None


def name_of(source: object, otherwise: str) -> str:
    """The name for messages: a file's path, or `otherwise` for an object in memory."""
    return str(source) if isinstance(source, str | Path) else otherwise


class QueryReader:
    """Caches the last few files, since neighbouring instances often share one."""

    def __init__(
        self,
        read_property: Callable[..., Property] = read_vnnlib,
        read_network: Callable[..., Network] = read_network,
    ) -> None:
        self._read_network = read_network
        self._network_at = lru_cache(2)(read_network)
        self._property_at = lru_cache(16)(read_property)

    @classmethod
    def for_verdicts(cls, read_network: Callable[..., Network]) -> Self:
        """It takes large L1 balls too, for which there is no reachable set."""
        return cls(partial(read_vnnlib, keeps_balls=True), read_network)

    def read(
        self,
        given: Networks,
        source: PropertySource,
        *,
        allow_vacuous: bool = False,
        **reading: Unpack[Reading],
    ) -> tuple[Network, Property]:
        """The networks of a query that declares several are joined, side by side."""
        if not isinstance(source, PropertySource):
            found = type(source).__name__
            raise InputError(f"a property must be a path or a Property, not a {found}")
        source = source if isinstance(source, Property) else _located(source)
        if isinstance(source, Path) and format_suffix(source) in (".onnx", ".nnet"):
            raise InputError.in_file(
                source, "not a property; give one network, and then the properties"
            )
        unsafe = (
            source
            if isinstance(source, Property)
            else self._property_at(source, allow_vacuous=allow_vacuous)
        )
        query = name_of(source, "the property")
        sources = [
            _located(each) if isinstance(each, str | Path) else each
            for each in _source_of_each(unsafe.networks, given, query)
        ]
        if not unsafe.networks:
            network, name = (
                self._as_counted(sources[0], unsafe, reading),
                name_of(sources[0], "the network"),
            )
            _check_count("input", unsafe.input_size, network.input_size, name, query)
            _check_count("output", unsafe.output_size, network.output_size, name, query)
            networks = [network]
        else:
            networks = [
                self._as_declared(declared, each, reading, query)
                for declared, each in zip(unsafe.networks, sources, strict=True)
            ]
        check_units(unsafe, networks, query)
        return side_by_side(networks), unsafe

    def _network(self, source: NetworkSource, **reading: object) -> Network:
        read = self._network_at if isinstance(source, Path) else self._read_network
        return read(source, **reading)

    def _as_counted(self, source: NetworkSource, unsafe: Property, reading: Reading) -> Network:
        """Dynamic axes get the only lengths that fit the property's counts, if none are given."""
        try:
            return read_as(self._network, source, **reading)
        except OpenAxisError as error:
            if reading.get("shapes"):
                raise
            found = []
            for shape in error.shapes_of_size(unsafe.input_size):
                with suppress(InputError):
                    network = self._network(source, **reading | {"shapes": (shape,)})
                    found += [network] * (network.output_size == unsafe.output_size)
                if len(found) > 1:
                    first, second = (list(each.inputs[0].shape) for each in found)
                    raise InputError(
                        f"{error}; both {first} and {second} fit the property"
                    ) from None
            if not found:
                raise
            return found[0]

    def _as_declared(
        self, declared: DeclaredNetwork, source: NetworkSource, reading: Reading, query: str
    ) -> Network:
        shapes = tuple(tensor.shape for tensor in declared.inputs)
        reading = reading if reading.get("shapes") else reading | {"shapes": shapes}
        network, path = self._network(source, **reading), name_of(source, "the network")
        _check_count("input tensor", len(declared.inputs), len(network.inputs), path, query)
        _check_count("output tensor", len(declared.outputs), len(network.outputs), path, query)
        computed = [tensor for tensor in declared.tensors if tensor.is_output]
        if len(computed) > len(declared.outputs):
            own = iter(network.outputs)
            names = [
                next(own).name if tensor.hidden_name is None else tensor.hidden_name
                for tensor in computed
            ]
            network = self._network(source, **reading | {"outputs": tuple(names)})
        ports = network.inputs + network.outputs
        for tensor, port in zip(declared.inputs + computed, ports, strict=True):
            _check_shape(tensor, port, path, query)
        return network


def or_packed(path: Path) -> Path:
    """VNN-COMP's lists name `net.onnx`, and its benchmarks are published as `net.onnx.gz`."""
    packed = Path(f"{path}.gz")
    # Unlike `Path.exists`, this takes any name, even one that is too long or has a null character.
    return packed if not os.path.exists(path) and os.path.exists(packed) else path  # noqa: PTH110


def _located(name: str | Path) -> Path:
    return or_packed(Path(name))


def _source_of_each(
    networks: Sequence[DeclaredNetwork], files: Networks, query: str
) -> list[NetworkSource]:
    if not networks:
        paths = list(files.values()) if isinstance(files, Mapping) else [files]
        if len(paths) != 1:
            raise InputError.in_file(query, f"needs one network, but {len(paths)} are given")
        return paths
    needed = [network.name for network in networks if network.equal_to is None]
    usage = f"use: starverify verify {query} " + " ".join(f"--network {n}=FILE" for n in needed)
    if not isinstance(files, Mapping):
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


def _check_count(noun: str, declared: int, actual: int, path: str, query: str) -> None:
    if declared != actual:
        count = f"{declared} {noun}" + "s" * (declared != 1)
        raise InputError.in_file(query, f"declares {count}, but {path} has {actual}")


def _check_shape(tensor: DeclaredTensor, port: Port, path: str, query: str) -> None:
    if not fits(tensor.shape, port):
        raise InputError.in_file(
            query,
            f"{tensor.name} has the shape {list(tensor.shape)}, "
            f"but {port.name!r} in {path} has {list(port.shape)}",
            tensor.line,
        )
