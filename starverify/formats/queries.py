"""A network and a property that belong together."""

from functools import lru_cache
from pathlib import Path

from starverify.errors import InputError
from starverify.formats.onnx import read_onnx
from starverify.formats.vnnlib import read_vnnlib
from starverify.model.network import Network
from starverify.model.property import Property


class QueryReader:
    """Keeps the last few files, since neighbouring instances often share one."""

    def __init__(self) -> None:
        self._network_at = lru_cache(2)(read_onnx)
        self._property_at = lru_cache(16)(read_vnnlib)

    def read(self, network_path: Path, property_path: Path) -> tuple[Network, Property]:
        network, unsafe = self._network_at(network_path), self._property_at(property_path)
        _check_sizes(network, network_path, unsafe, property_path)
        return network, unsafe


def _check_sizes(network: Network, network_path: Path, unsafe: Property, path: Path) -> None:
    for noun, declared, actual in (
        ("input", unsafe.input_size, network.input_size),
        ("output", unsafe.output_size, network.output_size),
    ):
        if declared != actual:
            count = f"{declared} {noun}" + "s" * (declared != 1)
            raise InputError.in_file(path, f"declares {count}, but {network_path} has {actual}")
