"""A network, and images that it can take."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Self

import numpy as np

from starverify.analysis.attacks import Goal, Interval, Label, OutputRange, Scaling
from starverify.arithmetic import Vector
from starverify.errors import InputError
from starverify.formats.images import Images, read_images
from starverify.formats.networks import read_network
from starverify.model.network import Network


@dataclass(frozen=True, eq=False)
class Subjects:
    """`name` stands for the images in messages. With no `goal`, each image keeps its label."""

    name: str
    network: Network
    images: Images
    scaling: Scaling
    goal: Goal | None = None
    warnings: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        self._check_clip()
        self._check_labels()

    @classmethod
    def read(
        cls,
        network_path: Path,
        image_paths: Sequence[Path],
        *,
        labels: Path | None = None,
        scale: Fraction | None = None,
        clip: Interval | None = None,
        goal: Goal | None = None,
    ) -> Self:
        """`scale` defaults to the brightest value where the files tell it, and else to 1."""
        network = read_network(network_path)
        shape = network.inputs[0].shape if len(network.inputs) == 1 else (network.input_size,)
        images = read_images(image_paths, shape, labels)
        name = str(image_paths[0]) + f" and {len(image_paths) - 1} more" * (len(image_paths) > 1)
        warnings = []
        if not (scale or images.white) and images.are_bytes:
            warnings.append(
                f"{name}: the pixels run up to {images.pixels.max():g} and are taken as they are;"
                " give --scale 255 to divide them, or --scale 1 to keep them"
            )
        scaling = Scaling(scale or Fraction(images.white or 1), clip)
        return cls(name, network, images, scaling, goal, tuple(warnings))

    def __len__(self) -> int:
        return len(self.images.pixels)

    def outputs(self, index: int) -> Vector:
        with np.errstate(all="ignore"):
            return self.network.evaluate(self.scaling.inputs(self.images.pixels[index]))

    def goal_of(self, index: int) -> Goal:
        """An image with no label keeps the one that the network gives it."""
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

    def _check_labels(self) -> None:
        if isinstance(self.goal, OutputRange):
            return
        size, labels = self.network.output_size, self.images.labels
        if size == 1:
            raise InputError("a network with one output has no labels; give --output-range LO HI")
        highest = self.goal.index if self.goal else 0 if labels is None else labels.max()
        if highest >= size:
            message = f"the label {highest} is not among the network's outputs, 0 to {size - 1}"
            raise InputError.in_file(self.name, message)
