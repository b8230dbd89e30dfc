"""A classifier's counterexample: the image, the change, the result, and the outputs of both."""

from math import isqrt
from pathlib import Path

import numpy as np

from starverify.analysis.failures import cases_around
from starverify.arithmetic import Indices, Vector
from starverify.formats.queries import Query
from starverify.graph.network import Network
from starverify.report.plots.figures import new_figure, plain, save_figure
from starverify.report.text.failures import change_text, failure_lines
from starverify.verification.result import Result

_MOST_BARS = 10


def plot_counterexample(path: Path, query: Query, result: Result) -> None:
    assert result.counterexample
    found, network, failure = result.counterexample, query.network, result.failure
    region = (cases_around(query.property.cases, found) or query.property.cases)[0].region
    places = _places(network)
    image = np.empty(network.input_size)
    lower, upper = np.array([region.lower, region.upper], np.float64)
    for channel in np.moveaxis(places, -1, 0):
        image[channel] = _unclipped_center(lower[channel], upper[channel])
    before, after = image[places], np.array(found.input)[places]

    figure = new_figure(11, 3.2)
    *pictures, bars = figure.subplots(1, 4)
    # Each colour is stretched to the range of the region, which undoes a normalisation roughly.
    darkest, brightest = lower[places].min(axis=(0, 1)), upper[places].max(axis=(0, 1))
    span, largest = np.where(brightest > darkest, brightest - darkest, 1), abs(after - before).max()
    panels = [
        ("image", (before - darkest) / span, "gray"),
        (f"change, up to ±{largest:.3g}", 0.5 + (after - before) / (2 * largest or 1), "RdBu_r"),
        ("counterexample", (after - darkest) / span, "gray"),
    ]
    for axes, (title, shares, colours) in zip(pictures, panels, strict=True):
        shown = np.clip(shares if shares.shape[-1] == 3 else shares[..., 0], 0, 1)
        aspect = "auto" if len(shown) == 1 else "equal"
        axes.imshow(shown, colours, vmin=0, vmax=1, aspect=aspect, interpolation="nearest")
        axes.set(title=title, xticks=[], yticks=[])

    outputs = {"image": network.evaluate(image), "counterexample": np.array(found.output)}
    names = {each.variable: each.name for each in failure.values} if failure else {}
    ranked = np.argsort(-outputs["counterexample"]).tolist()
    chosen = sorted(sorted(ranked, key=lambda index: f"Y_{index}" not in names)[:_MOST_BARS])
    for shift, (name, values) in zip((-0.2, 0.2), outputs.items(), strict=True):
        bars.bar(np.arange(len(chosen)) + shift, values[chosen], 0.4, label=name)
    labels = [plain(names.get(f"Y_{index}", str(index)).removeprefix("Y_")) for index in chosen]
    bars.set_xticks(range(len(chosen)), labels, rotation=90 * (max(map(len, labels)) > 3))
    bars.set_title("outputs")
    figure.legend(loc="outside lower right", ncols=2, frameon=False)
    if failure:
        figure.suptitle(plain(change_text(failure) or " ".join([*failure_lines(failure)][:2])))
    save_figure(figure, path)


def _places(network: Network) -> Indices:
    """The index of each input, by row, column and colour. With no evident layout, one row."""
    size, ports = network.input_size, network.inputs
    shape = [length for length in ports[0].shape if length > 1] if len(ports) == 1 else []
    places = np.arange(size)
    match shape:
        case [3, _, _]:
            return np.moveaxis(places.reshape(shape), 0, -1)
        case [_, _, 3]:
            return places.reshape(shape)
        case [*_, _, width]:
            return places.reshape(-1, width, 1)
    return places.reshape(isqrt(size) if isqrt(size) ** 2 == size else 1, -1, 1)


def _unclipped_center(lower: Vector, upper: Vector) -> Vector:
    """A property holds no image, only ranges. One that a clip has cut is as wide as the others."""
    radius = (upper - lower).max() / 2
    center = np.where(lower == lower.min(), upper - radius, (lower + upper) / 2)
    return np.clip(np.where(upper == upper.max(), lower + radius, center), lower, upper)
