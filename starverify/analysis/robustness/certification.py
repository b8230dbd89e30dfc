"""The share of a set of images that a method certifies under an attack, and their accuracy."""

from collections import deque
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import field, replace
from fractions import Fraction
from functools import partial
from time import monotonic

from starverify.analysis.budget import ResourceBudget
from starverify.analysis.robustness.attacks import Attack, Ball, Brightening, Goal, regions_of
from starverify.analysis.robustness.dataset import ImageDataset
from starverify.analysis.robustness.falsifier import falsify
from starverify.analysis.robustness.methods import check_method, search_within
from starverify.errors import InputError, LimitError
from starverify.frozen import frozen
from starverify.options import DEFAULT_OPTIONS, Arithmetic, Method, Options
from starverify.parallel.job import Job
from starverify.parallel.resources import ALL_CORES, Resources
from starverify.parallel.scheduler import run_jobs
from starverify.verification.result import Result, Verdict
from starverify.verification.single import Verification

# As in the paper. Images with labels are all taken, since their accuracy is asked for.
DEFAULT_COUNT = 100


@frozen(eq=True)
class Sample:
    """The images to attack, by index, and those that were skipped in choosing them.

    `unchanged` has those of the `untouched` that the network gets right, if accuracy is measured.
    """

    attack: Attack
    goals: dict[int, Goal]
    misclassified: tuple[int, ...]
    untouched: tuple[int, ...]
    unchanged: dict[int, Goal]
    # Whether the quick attack broke each image that it has tried, for all the methods to share.
    broken: dict[int, bool] = field(default_factory=dict, compare=False, repr=False)


@frozen(eq=True)
class Accuracy:
    """Shares of all the `images`: those that are right, proved to stay so, and not seen to fail.

    The true accuracy under attack lies between `certified` and `attacked`.
    """

    images: int
    clean: Fraction
    certified: Fraction
    attacked: Fraction


@frozen(eq=True)
class Certification:
    """One method on one sample. `seconds` is the method's wall-clock time for all of its images.

    `accuracy` is None unless the images have labels to keep.
    """

    sample: Sample = field(repr=False)
    method: Method
    results: dict[int, Result] = field(repr=False)
    seconds: float
    accuracy: Accuracy | None
    warnings: tuple[str, ...] = ()

    @property
    def arithmetic(self) -> Arithmetic:
        return next(iter(self.results.values())).arithmetic

    def with_verdict(self, verdict: Verdict | str) -> list[int]:
        return [index for index, result in self.results.items() if result.verdict == verdict]

    def share(self, verdict: Verdict | str) -> float:
        return len(self.with_verdict(verdict)) / len(self.results)


def choose_sample(dataset: ImageDataset, attack: Attack, count: int | None = None) -> Sample:
    """The first `count` images that the network gets right and that the attack can change."""
    if count is None:
        count = len(dataset) if dataset.has_accuracy else DEFAULT_COUNT
    if count < 1:
        raise InputError(f"count must be at least 1, not {count}")
    goals: dict[int, Goal] = {}
    misclassified, untouched, unchanged = [], [], {}
    for index, pixels in enumerate(dataset.images.pixels):
        if len(goals) == count:
            break
        if not attack.touches(pixels):
            untouched.append(index)
            if dataset.has_accuracy and not dataset.mistake(index):
                unchanged[index] = dataset.goal_of(index)
        elif dataset.mistake(index):
            misclassified.append(index)
        else:
            goals[index] = dataset.goal_of(index)
    if not goals:
        raise InputError.in_file(dataset.name, _why_none(dataset, attack, misclassified))
    return Sample(attack, goals, tuple(misclassified), tuple(untouched), unchanged)


def certify(
    dataset: ImageDataset,
    sample: Sample,
    method: Method,
    *,
    options: Options = DEFAULT_OPTIONS,
    timeout: float | None = None,
    resources: Resources = ALL_CORES,
    on_image: Callable[[int, Result], None] | None = None,
) -> Certification:
    """Verify the sample's images side by side, and attack those that stay open.

    `timeout` is for each of them. `on_image` gets each index and the method's result.
    """
    attack = sample.attack
    check_method(attack, method)
    verify = partial(_verify, dataset, attack, method, options, timeout, resources)
    start, results = monotonic(), {}
    with closing(verify(sample.goals)) as verified:
        for index, result in verified:
            results[index] = result
            if on_image:
                on_image(index, result)
    seconds = monotonic() - start

    is_ball = isinstance(attack, Ball)
    for index, result in results.items() if dataset.has_accuracy or is_ball else ():
        if result.reason and options.falsify and (is_ball or index not in sample.broken):
            found, work = None, partial(falsify, dataset, index, sample.goals[index], attack)
            with suppress(LimitError):
                found = ResourceBudget(timeout, resources).spend(partial(work, options))
            sample.broken[index] = found is not None
            # No method refutes in a ball, so there the attack's answer is the verdict.
            if found and is_ball:
                results[index] = replace(found, method=method)
    accuracy = None
    if dataset.has_accuracy:
        accuracy = _accuracy(sample, results | dict(verify(sample.unchanged)))
    return Certification(sample, method, results, seconds, accuracy, dataset.warnings)


def _verify(
    dataset: ImageDataset,
    attack: Attack,
    method: Method,
    options: Options,
    timeout: float | None,
    resources: Resources,
    goals: Mapping[int, Goal],
) -> Generator[tuple[int, Result], None, None]:
    region_of = regions_of(attack, dataset.scaling)
    started: deque[Verification] = deque()

    def stream() -> Iterator[Job]:
        for index, goal in goals.items():
            region = region_of(dataset.images.pixels[index])
            search = search_within(dataset, index, attack)
            started.append(dataset.verification(goal, region, method, options, timeout, search))
            yield started[-1].job

    with closing(run_jobs(stream(), resources)) as ended:
        for index, _ in zip(goals, ended, strict=True):
            yield index, started.popleft().result()


def _accuracy(sample: Sample, results: Mapping[int, Result]) -> Accuracy:
    """`results` has one for each image that the network gets right."""
    images = len(sample.goals) + len(sample.misclassified) + len(sample.untouched)
    certified = sum(result.verdict is Verdict.SAFE for result in results.values())
    broken = sum(
        result.verdict is Verdict.UNSAFE or sample.broken.get(index, False)
        for index, result in results.items()
    )
    counts = len(results), certified, len(results) - broken
    return Accuracy(images, *(Fraction(count, images) for count in counts))


def _why_none(dataset: ImageDataset, attack: Attack, misclassified: Sequence[int]) -> str:
    if isinstance(attack, Brightening) and not misclassified:
        brightest = dataset.images.pixels.max()
        return f"no pixel reaches --threshold {attack.threshold:g}; the brightest is {brightest:g}"
    first, scale = misclassified[0], float(dataset.scaling.scale)
    return (
        f"with --scale {scale:g}, the network gets none of the images to attack right;"
        f" for image {first}, {dataset.mistake(first)}"
    )
