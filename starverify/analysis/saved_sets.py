"""Use a saved reachable set in place of computing one."""

from dataclasses import replace

from starverify.errors import InputError
from starverify.formats.fingerprints import Fingerprint
from starverify.formats.sets.archives import Archive
from starverify.formats.sets.saved_sets import SavedSet, read_stars
from starverify.frozen import frozen
from starverify.graph.property import Property, Region
from starverify.methods.batches import Batch, ReachableSet
from starverify.options import Method
from starverify.parallel.work import Budget
from starverify.verification.containment import find_excess


class SavedReachableSets:
    """A saved set, for the networks and properties that it is proved to cover."""

    def __init__(self, saved: SavedSet) -> None:
        if saved.method not in list(Method):
            message = f"was made by the unknown method {saved.method!r}; upgrade starverify"
            raise InputError.in_file(saved.path, message)
        self._saved, self.arithmetic = saved, saved.arithmetic
        self._sets = {
            each.region: ReachableSet(_SavedStars(saved.archive, each.blocks), each.inputs)
            for each in saved.regions
        }

    def method_for(self, asked: Method) -> Method:
        """The set's own method, unless another was asked for."""
        own = Method(self._saved.method)
        if asked not in (Method.AUTO, own):
            message = f"holds the set of -m {own}, not of -m {asked}; leave out -m to use it"
            raise InputError.in_file(self._saved.path, message)
        return own

    def check_network(self, network: Fingerprint, name: str) -> None:
        saved = self._saved
        if network.sha256 != saved.network.sha256:
            hashes = f"its hash starts with {saved.network.sha256[:12]}, not {network.sha256[:12]}"
            raise InputError.in_file(
                saved.path, f"is a set of another network than {name}: {hashes}"
            )
        shapes = saved.network.input_shapes
        if replace(network, input_shapes=shapes) != saved.network:
            held, asked = (
                f"from {each.inputs} to {each.outputs}" for each in (saved.network, network)
            )
            raise InputError.in_file(
                saved.path, f"is a set of other tensors of {name}: {held}, not {asked}"
            )
        if shapes not in (None, network.input_shapes):
            message = f"is a set for inputs of the shapes {shapes}, not {network.input_shapes}"
            raise InputError.in_file(saved.path, message)

    def check_property(self, unsafe: Property, name: str) -> None:
        try:
            for case in unsafe.cases:
                self.set_over(case.region)
        except InputError as error:
            raise InputError.in_file(name, str(error)) from None

    def set_over(self, region: Region) -> ReachableSet:
        excess: str | None = "the set is empty"
        for held, reachable in self._sets.items():
            if (excess := find_excess(region, held)) is None:
                return reachable
        raise InputError(f"the input region is not within that of {self._saved.path}: {excess}")


@frozen
class _SavedStars:
    """Each process reads its own blocks of the file."""

    archive: Archive
    blocks: tuple[str, ...]

    def roots(self) -> list[str]:
        return list(reversed(self.blocks))

    def collect(self, nodes: list[str], budget: Budget) -> tuple[Batch, list[str]]:
        return Batch(read_stars(self.archive, nodes[-1]), 0, 1 / len(self.blocks)), nodes[:-1]
