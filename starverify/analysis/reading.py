"""Read networks so that a limit or Ctrl-C can interrupt the reading.

Python handles no signal during a long call into a library, but a worker can always be killed.
So a large file is read in a worker process.
"""

import os
from collections.abc import Callable, Hashable, Mapping, Sequence
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar, Unpack

from starverify.errors import InputError
from starverify.formats import networks
from starverify.formats.networks import NetworkSource
from starverify.formats.queries import Networks, PropertySource, Query, QueryReader, or_packed
from starverify.graph.network import Network
from starverify.graph.passes.lower import unrolled_size
from starverify.options import Options, Reading, Units
from starverify.sets.convex import Box

if TYPE_CHECKING:
    from starverify.formats.vnnlib.making import End

Value = TypeVar("Value")

# With a larger file, one library call can take long enough to miss a deadline.
LARGE_FILE_BYTES = 2**25
# A batch keeps networks with this many weights in all. Each costs memory however few it has.
_KEPT_WEIGHTS, _LEAST_CHARGE = 2**20, 2**14


class InputRanges(NamedTuple):
    """A box as it is typed: a range for each input, or one for them all. An end with pi is text."""

    ends: Sequence[Sequence[Fraction | str]]

    def bounds(self, size: int) -> tuple[tuple["End", ...], tuple["End", ...]]:
        """The lower and the upper ends for a network with this many inputs."""
        from starverify.formats.vnnlib.making import faults_of
        from starverify.formats.vnnlib.vocabulary import Vocabulary

        if len(self.ends) not in (1, size):
            raise InputError(
                f"the network has {size:,} inputs, but --box is given {len(self.ends)} times;"
                " give it once for each input, or once for all"
            )
        read = Vocabulary(size, 0).constant
        with faults_of("--box"):
            ranges = [[read(e) if isinstance(e, str) else e for e in ends] for ends in self.ends]
        lower, upper = zip(*ranges * (size // len(ranges)), strict=True)
        return lower, upper


def read_network(
    source: NetworkSource,
    *,
    units: Units | None = None,
    inputs: Sequence[str] | None = None,
    outputs: Sequence[str] | None = None,
    shapes: Sequence[Sequence[int]] | None = None,
) -> Network:
    """A file is NNet if its name ends in `.nnet` or `.nnet.gz`, and otherwise ONNX.

    `inputs` puts an ONNX graph's inputs in another order. `outputs` names the tensors to compute in
    place of the graph's outputs, and hidden ones may be among them. `shapes` has the shape of
    each input as a query declares it. It fixes dynamic axes, and may cover inputs with a default.

    `units` concerns NNet files only. In "raw" units the network clips and normalises its inputs and
    scales its outputs, and in "normalised" units it is the layers alone. None means raw, but a
    property whose region could be in either is then refused.
    """
    read = partial(
        networks.read_network, source, units=units, inputs=inputs, outputs=outputs, shapes=shapes
    )
    return interruptibly(read, source)


class SmallNetworkCache:
    """A list often returns to a network, and a small one takes longer to read than to verify."""

    def __init__(self) -> None:
        self._networks: dict[Hashable, Network] = {}
        self._room = _KEPT_WEIGHTS

    def read(self, source: NetworkSource, **options: Any) -> Network:
        """As `read_network`. The first networks stay, since a list goes round them in order."""
        if not isinstance(source, Path):
            return read_network(source, **options)
        if (key := (source, *options.items())) in self._networks:
            return self._networks[key]
        network = read_network(source, **options)
        # The runtime keeps all the file's float32 weights, even those that folding has removed.
        charge = max(unrolled_size(network.graph), size_on_disk(source) // 4, _LEAST_CHARGE)
        if charge <= self._room:
            self._networks[key], self._room = network, self._room - charge
        return network


def read_query(
    network: Networks,
    property: PropertySource | Box | InputRanges,
    *,
    allow_vacuous: bool = False,
    **reading: Unpack[Reading],
) -> Query:
    """A box stands for a property with that input region, and with nothing unsafe."""
    reading = Options(**reading).reading
    file = or_packed(Path(network)) if isinstance(network, str | Path) else None
    if isinstance(property, Box | InputRanges):
        from starverify.formats.vnnlib.making import PropertyMaker, make_property

        if isinstance(network, Mapping):
            raise InputError("a box goes with one network")
        network = networks.read_as(read_network, file or network, **reading)
        if isinstance(property, Box):
            property = make_property(property.lower, property.upper, outputs=network.output_size)
        else:
            property = PropertyMaker(
                *property.bounds(network.input_size), network.output_size
            ).finish()
    reader = QueryReader(read_network=read_network)
    return Query(*reader.read(network, property, allow_vacuous=allow_vacuous, **reading), file)


def interruptibly(read: Callable[[], Value], source: NetworkSource) -> Value:
    """The value of `read`, from a worker process if `source` is a large file."""
    if size_on_disk(source) <= LARGE_FILE_BYTES:
        return read()
    from starverify.parallel.calls import call_in_worker

    return call_in_worker(read)


def size_on_disk(source: NetworkSource) -> int:
    """PyTorch keeps the weights of `net.onnx` in `net.onnx.data`."""
    files = (f"{source}", f"{source}.data") if isinstance(source, str | Path) else ()
    sizes = (Path(file).stat().st_size for file in files if os.path.isfile(file))  # noqa: PTH113
    return sum(sizes)
