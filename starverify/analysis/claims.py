"""The text of a VNN-LIB file, from a claim about what must hold in a box or around an image."""

from collections.abc import Sequence
from fractions import Fraction

from starverify.analysis.robustness.attacks import Interval, Label, Linf, regions_of
from starverify.analysis.robustness.dataset import ImageDataset
from starverify.errors import InputError
from starverify.formats.vnnlib.making import PropertyMaker
from starverify.formats.vnnlib.writer import vnnlib_text
from starverify.graph.network import Network


def claim_in_box(
    network: Network,
    box: Sequence[Interval],
    holds: Sequence[str],
    assumed: Sequence[str],
    *,
    allow_vacuous: bool = False,
) -> str:
    """`box` has a range for each input, or one for them all."""
    size = network.input_size
    if len(box) not in (1, size):
        raise InputError(
            f"the network has {size:,} inputs, but --box is given {len(box)} times;"
            " give it once for each input, or once for all"
        )
    lower, upper = zip(*list(box) * (size // len(box)), strict=True)
    maker = PropertyMaker(lower, upper, network.output_size)
    for condition in assumed:
        maker.assume("--assume", condition)
    for condition in holds:
        maker.require("--holds", condition)
    unsafe = maker.finish(allow_vacuous=allow_vacuous)
    comments = [
        "The claim is that each input of the region gives",
        *(f"  {condition}" for condition in holds),
        "VNN-LIB states the opposite: the assertions describe a counterexample.",
    ]
    return vnnlib_text(unsafe, comments)


def claim_around_image(
    dataset: ImageDataset,
    index: int,
    radius: Fraction,
    holds: Sequence[str],
    assumed: Sequence[str],
    *,
    allow_vacuous: bool = False,
) -> str:
    """With nothing in `holds`, the claim is that the image keeps its label."""
    region = regions_of(Linf(radius), dataset.scaling)(dataset.images.pixels[index])
    if not holds and isinstance(goal := dataset.goal_of(index), Label):
        holds = [f"argmax(Y) == {goal.index}"]
    box = list(zip(region.lower, region.upper, strict=True))
    return claim_in_box(dataset.network, box, holds, assumed, allow_vacuous=allow_vacuous)
