"""A network, and images that it can take."""

from collections.abc import Callable, Sequence
from fractions import Fraction
from pathlib import Path
from typing import Any, Self, SupportsFloat, Unpack

import numpy as np
from numpy.typing import ArrayLike

from starverify.analysis.reading import read_network
from starverify.analysis.robustness.attacks import (
    Goal,
    Label,
    OutputRange,
    Scaling,
    above_zero,
    interval,
    unsafe_set,
)
from starverify.arithmetic import Vector
from starverify.errors import InputError
from starverify.formats.images import ARRAY_NAME, Images, images_from, read_images
from starverify.formats.networks import NetworkSource, read_as
from starverify.formats.nnet import check_units
from starverify.frozen import frozen
from starverify.graph.network import Network
from starverify.graph.property import Region
from starverify.options import Method, Options, Reading
from starverify.parallel.work import Search
from starverify.verification.dispatch import search_for
from starverify.verification.single import Verification


@frozen
class ImageDataset:
    """`name` stands for the images in messages. With no `goal`, each image keeps its label."""

    name: str
    network: Network
    images: Images
    scaling: Scaling
    goal: Goal | None = None
    warnings: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        self._check_clip()
        self._check_units()

    @classmethod
    def read(
        cls,
        network: NetworkSource,
        images: str | Path | Sequence[str | Path] | ArrayLike,
        *,
        labels: str | Path | ArrayLike | None = None,
        scale: SupportsFloat | None = None,
        clip: tuple[SupportsFloat, SupportsFloat] | None = None,
        goal: Goal | None = None,
        **reading: Unpack[Reading],
    ) -> Self:
        """The images and labels are files, or both are arrays.

        `scale` is needed unless the pixels' type or values leave no doubt of it.
        """
        model = read_as(read_network, network, **reading)
        shape = model.inputs[0].shape if len(model.inputs) == 1 else (model.input_size,)
        name, found = _named_images(images, shape, labels)
        divisor = _evident_scale(name, found) if scale is None else above_zero("scale", scale)
        scaling = Scaling(divisor, None if clip is None else interval("clip", clip))
        return cls(name, model, found, scaling, goal, tuple(model.warnings))

    def __len__(self) -> int:
        return len(self.images.pixels)

    @property
    def has_accuracy(self) -> bool:
        """Whether each image is to keep a label that was given with it."""
        return self.goal is None and self.images.labels is not None

    def chosen(self, index: int | None) -> int:
        """The index of the image that was asked for, or of the only one."""
        count = len(self)
        if index is None and count > 1:
            raise InputError.in_file(self.name, f"holds {count:,} images; choose one with --index")
        index = index or 0
        if not 0 <= index < count:
            raise InputError.in_file(self.name, f"has no image {index}; the last is {count - 1}")
        return index

    def outputs(self, index: int) -> Vector:
        with np.errstate(all="ignore"):
            return self.network.evaluate(self.scaling.inputs(self.images.pixels[index]))

    def goal_of(self, index: int) -> Goal:
        """An image with no label keeps the one that the network gives it."""
        self._check_labels()
        if self.goal:
            return self.goal
        labels = self.images.labels
        return Label(int(self.outputs(index).argmax() if labels is None else labels[index]))

    def mistake(self, index: int) -> str | None:
        """What the network gets wrong about the image as it is, if anything."""
        goal, outputs = self.goal_of(index), self.outputs(index)
        if not np.isfinite(outputs).all():
            return "the network's output overflows"
        if goal.holds(outputs):
            return None
        if isinstance(goal, OutputRange):
            stray = next(output for output in outputs if not goal.holds(output[np.newaxis]))
            ends = f"{float(goal.lower):g} and {float(goal.upper):g}"
            return f"the network gives {stray:g}, which is not between {ends}"
        best = np.flatnonzero(outputs == outputs.max())
        if goal.index in best:
            return f"the network has a tie between the labels {best[0]} and {best[1]}"
        return f"the network misclassifies it as {best[0]}, where its label is {goal.index}"

    def verification(
        self,
        goal: Goal,
        region: Region,
        method: Method,
        options: Options,
        timeout: float | None,
        dispatch: Callable[..., Search] = search_for,
    ) -> Verification:
        unsafe = unsafe_set(self.network, goal, region)
        return Verification(
            self.network, unsafe, method, options=options, timeout=timeout, dispatch=dispatch
        )

    def _check_clip(self) -> None:
        if self.scaling.clip is None:
            return
        pixels, scale = self.images.pixels, self.scaling.scale
        least, most = (Fraction(end.item()) / scale for end in (pixels.min(), pixels.max()))
        lower, upper = self.scaling.clip
        # A pixel that is saved as a float32 may miss an end by its rounding.
        slack = (upper - lower) / 2**22
        if least < lower - slack or most > upper + slack:
            raise InputError.in_file(
                self.name,
                f"with --scale {float(scale):g} the inputs run from {float(least):g} to"
                f" {float(most):g}, which is outside --clip {float(lower):g} {float(upper):g}",
            )

    def _check_units(self) -> None:
        """An NNet file's units are judged by the box around all the images."""
        pixels, network = self.images.pixels, self.network
        lower, upper = (
            tuple(map(self.scaling.exact_input, ends.tolist()))
            for ends in (pixels.min(axis=0), pixels.max(axis=0))
        )
        check_units(unsafe_set(network, Label(0), Region(lower, upper)), [network], self.name)

    def _check_labels(self) -> None:
        if isinstance(self.goal, OutputRange):
            return
        size, labels = self.network.output_size, self.images.labels
        if size == 1:
            raise InputError("a network with one output has no labels; give --output-range LO HI")
        if self.images.label_doubt and not self.goal:
            advice = "give --labels to robustness, --label to radius, or --holds to spec"
            raise InputError.in_file(self.name, f"{self.images.label_doubt}; {advice}")
        highest = self.goal.index if self.goal else 0 if labels is None else labels.max()
        if highest >= size:
            message = f"the label {highest} is not among the network's outputs, 0 to {size - 1}"
            raise InputError.in_file(self.name, message)


def _evident_scale(name: str, images: Images) -> Fraction:
    if scale := images.evident_scale:
        return Fraction(scale)
    lowest, highest = images.pixels.min(), images.pixels.max()
    raise InputError.in_file(
        name,
        f"the pixels run from {lowest:g} to {highest:g}, and the network may take them divided or"
        " as they are; give --scale, such as --scale 255 or --scale 1",
    )


def _named_images(images: Any, shape: tuple[int, ...], labels: Any) -> tuple[str, Images]:
    files = [images] if isinstance(images, str | Path) else images
    are_files = isinstance(files, Sequence) and all(isinstance(x, str | Path) for x in files)
    if labels is not None and isinstance(labels, str | Path) != are_files:
        raise InputError("give the images and their labels both as files, or both as arrays")
    if not are_files:
        return ARRAY_NAME, images_from(images, shape, labels)
    found = read_images(list(map(Path, files)), shape, Path(labels) if labels else None)
    return f"{files[0]}" + f" and {len(files) - 1} more" * (len(files) > 1), found
