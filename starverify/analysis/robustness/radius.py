"""The largest L-infinity radius around an image that a method certifies."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import field
from fractions import Fraction
from functools import partial
from math import ceil
from time import monotonic
from typing import NamedTuple

from starverify.analysis.budget import ResourceBudget
from starverify.analysis.robustness.attacks import Goal, Linf, Scaling, above_zero, regions_of
from starverify.analysis.robustness.dataset import ImageDataset
from starverify.analysis.robustness.falsifier import falsify
from starverify.analysis.robustness.radius_search import RadiusSearch
from starverify.errors import InputError, LimitError
from starverify.frozen import frozen
from starverify.options import DEFAULT_METHOD, DEFAULT_OPTIONS, Arithmetic, Method, Options
from starverify.parallel.resources import ALL_CORES, Resources
from starverify.verification.result import Counterexample, Reason, Result

DEFAULT_TOLERANCE = Fraction(1, 10_000)
# Where the search ends if no clip bounds the inputs.
_WIDEST_RADIUS = 1_000_000


class Probe(NamedTuple):
    radius: Fraction
    result: Result


@frozen(eq=True)
class Radii:
    """Both radii are multiples of the tolerance. `counterexample` lies within `falsified`.

    `reason` says why the next radius after `certified` is undecided. With no reason, that
    radius is falsified or is beyond the end of the search.
    """

    method: Method
    arithmetic: Arithmetic
    scaling: Scaling
    goal: Goal
    tolerance: Fraction
    certified: Fraction
    falsified: Fraction | None
    counterexample: Counterexample | None
    reason: Reason | None
    probes: tuple[Probe, ...] = field(repr=False)
    seconds: float
    warnings: tuple[str, ...] = ()


def largest_radius(
    dataset: ImageDataset,
    method: Method = DEFAULT_METHOD,
    *,
    index: int | None = None,
    options: Options = DEFAULT_OPTIONS,
    tolerance: Fraction | float = DEFAULT_TOLERANCE,
    timeout: float | None = None,
    resources: Resources = ALL_CORES,
    on_probe: Callable[[Radii], None] | None = None,
) -> Radii:
    """Search around the image at `index`, or the only one. `timeout` is for the whole search.

    `on_probe` gets the radii so far, after each probe.
    """
    index, spacing = _checked_index(dataset, index), above_zero("tolerance", tolerance)
    start, scaling = monotonic(), dataset.scaling
    pixels, goal = dataset.images.pixels[index], dataset.goal_of(index)
    center = list(map(scaling.exact_input, pixels.tolist()))
    probes: list[Probe] = []
    counterexamples: dict[int, Counterexample] = {}

    def probe(step: int, seconds: float) -> tuple[Result, int]:
        region = regions_of(Linf(step * spacing), scaling)(pixels)
        verification = dataset.verification(goal, region, method, options, seconds)
        return record(step, verification.run(resources))

    def attack(step: int, seconds: float) -> tuple[Result, int] | None:
        work = partial(falsify, dataset, index, goal, Linf(step * spacing), options)
        with suppress(LimitError):
            if result := ResourceBudget(seconds, resources).spend(work):
                return record(step, result)
        return None

    def record(step: int, result: Result) -> tuple[Result, int]:
        probes.append(Probe(step * spacing, result))
        if found := result.counterexample:
            distance = max(abs(Fraction(x) - y) for x, y in zip(found.input, center, strict=True))
            step = min(max(ceil(distance / spacing), 1), step)
            counterexamples[step] = found
        return result, step

    def radii() -> Radii:
        return Radii(
            method=method,
            arithmetic=probes[-1].result.arithmetic if probes else options.arithmetic,
            scaling=scaling,
            goal=goal,
            tolerance=spacing,
            certified=search.safe * spacing,
            falsified=search.unsafe * spacing if search.unsafe else None,
            counterexample=counterexamples[search.unsafe] if search.unsafe else None,
            reason=search.reason,
            probes=tuple(probes),
            seconds=monotonic() - start,
            warnings=dataset.warnings,
        )

    widest = scaling.clip[1] - scaling.clip[0] if scaling.clip else _WIDEST_RADIUS
    search = RadiusSearch(probe, ceil(widest / spacing), timeout)
    is_attacked = method is Method.AUTO and options.falsify
    for _ in search.narrow(is_complete=method.is_complete, attack=attack if is_attacked else None):
        if on_probe:
            on_probe(radii())
    return radii()


def _checked_index(dataset: ImageDataset, index: int | None) -> int:
    index = dataset.chosen(index)
    if mistake := dataset.mistake(index):
        scale = f"--scale {float(dataset.scaling.scale):g}"
        raise InputError.in_file(dataset.name, f"no radius is safe: with {scale}, {mistake}")
    return index
