"""The text of a VNN-LIB file, from a claim about what must hold in a box or around an image."""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction

from starverify.analysis.reading import InputRanges
from starverify.analysis.robustness.attacks import Label, Linf, regions_of
from starverify.analysis.robustness.dataset import ImageDataset
from starverify.formats.vnnlib.making import PropertyMaker, faults_of
from starverify.formats.vnnlib.names import name_comment
from starverify.formats.vnnlib.vocabulary import Vocabulary
from starverify.formats.vnnlib.writer import vnnlib_text
from starverify.frozen import frozen
from starverify.graph.network import Network


@frozen
class Claim:
    """What `holds` for the inputs that meet `assumed`, as the user typed it.

    Each of `normalised` is a name, a mean and a scale.
    """

    holds: Sequence[str]
    assumed: Sequence[str]
    input_names: Sequence[str] | None
    output_names: Sequence[str] | None
    normalised: Sequence[tuple[str, str, str]]
    allow_vacuous: bool


def claim_in_box(network: Network, box: Sequence[Sequence[Fraction | str]], claim: Claim) -> str:
    """`box` is as in `InputRanges`."""
    vocabulary = _vocabulary(network, claim)
    lower, upper = InputRanges(box).bounds(network.input_size)
    maker = PropertyMaker(lower, upper, network.output_size, vocabulary)
    for condition in claim.assumed:
        maker.assume("--assume", condition)
    for condition in claim.holds:
        maker.require("--holds", condition)
    unsafe = maker.finish(allow_vacuous=claim.allow_vacuous)
    comments = [
        "The claim is that each input of the region gives",
        *(f"  {condition}" for condition in claim.holds),
        "VNN-LIB states the opposite: the assertions describe a counterexample.",
        *(name_comment(*pair) for pair in vocabulary.quantities.items()),
    ]
    return vnnlib_text(unsafe, comments)


def claim_around_image(dataset: ImageDataset, index: int, radius: Fraction, claim: Claim) -> str:
    """With nothing in `holds`, the claim is that the image keeps its label."""
    region = regions_of(Linf(radius), dataset.scaling)(dataset.images.pixels[index])
    if not claim.holds and isinstance(goal := dataset.goal_of(index), Label):
        claim = replace(claim, holds=[f"argmax(Y) == {goal.index}"])
    return claim_in_box(dataset.network, list(zip(region.lower, region.upper, strict=True)), claim)


def _vocabulary(network: Network, claim: Claim) -> Vocabulary:
    vocabulary = Vocabulary(network.input_size, network.output_size)
    for side, names in (("input", claim.input_names), ("output", claim.output_names)):
        if names is not None:
            with faults_of(f"--{side}-names"):
                vocabulary.name_all(names, are_outputs=side == "output")
    for unit in claim.normalised:
        with faults_of("--normalised"):
            vocabulary.normalise(*unit)
    return vocabulary
