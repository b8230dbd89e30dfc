"""The share of a set of images that a method certifies under an attack."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from time import monotonic

from starverify.analysis.robustness.attacks import Attack, Brightening, Goal, regions_of
from starverify.analysis.robustness.dataset import ImageDataset
from starverify.errors import InputError
from starverify.frozen import frozen
from starverify.options import DEFAULT_OPTIONS, Arithmetic, Method, Options
from starverify.parallel.job import Job
from starverify.parallel.resources import ALL_CORES, Resources
from starverify.parallel.scheduler import run_jobs
from starverify.verification.result import Result, Verdict
from starverify.verification.single import Verification


@frozen(eq=True)
class Sample:
    """The images to attack, by index, and those that were skipped in choosing them."""

    attack: Attack
    goals: dict[int, Goal]
    misclassified: tuple[int, ...]
    untouched: tuple[int, ...]


@frozen(eq=True)
class Certification:
    """One method on one sample. `seconds` is the wall-clock time for all of its images."""

    sample: Sample
    method: Method
    results: dict[int, Result]
    seconds: float

    @property
    def arithmetic(self) -> Arithmetic:
        return next(iter(self.results.values())).arithmetic

    def with_verdict(self, verdict: Verdict) -> list[int]:
        return [index for index, result in self.results.items() if result.verdict is verdict]

    def share(self, verdict: Verdict) -> float:
        return len(self.with_verdict(verdict)) / len(self.results)


def choose_sample(dataset: ImageDataset, attack: Attack, count: int = 100) -> Sample:
    """The first `count` images that the network gets right and that the attack can change."""
    if count < 1:
        raise InputError(f"count must be at least 1, not {count}")
    goals: dict[int, Goal] = {}
    misclassified, untouched = [], []
    for index, pixels in enumerate(dataset.images.pixels):
        if len(goals) == count:
            break
        if not attack.touches(pixels):
            untouched.append(index)
        elif dataset.mistake(index):
            misclassified.append(index)
        else:
            goals[index] = dataset.goal_of(index)
    if not goals:
        raise InputError.in_file(dataset.name, _why_none(dataset, attack, misclassified))
    return Sample(attack, goals, tuple(misclassified), tuple(untouched))


def certify(
    dataset: ImageDataset,
    sample: Sample,
    method: Method,
    *,
    options: Options = DEFAULT_OPTIONS,
    timeout: float | None = None,
    resources: Resources = ALL_CORES,
    on_image: Callable[[], None] | None = None,
) -> Certification:
    """Verify the sample's images side by side. `timeout` is for each of them."""
    start = monotonic()
    region_of = regions_of(sample.attack, dataset.scaling)
    started: deque[Verification] = deque()

    def stream() -> Iterator[Job]:
        for index, goal in sample.goals.items():
            region = region_of(dataset.images.pixels[index])
            started.append(dataset.verification(goal, region, method, options, timeout))
            yield started[-1].job

    results = {}
    with closing(run_jobs(stream(), resources)) as ended:
        for index, _ in zip(sample.goals, ended, strict=True):
            results[index] = started.popleft().result()
            if on_image:
                on_image()
    return Certification(sample, method, results, monotonic() - start)


def _why_none(dataset: ImageDataset, attack: Attack, misclassified: Sequence[int]) -> str:
    if isinstance(attack, Brightening) and not misclassified:
        brightest = dataset.images.pixels.max()
        return f"no pixel reaches --threshold {attack.threshold:g}; the brightest is {brightest:g}"
    first, scale = misclassified[0], float(dataset.scaling.scale)
    return (
        f"with --scale {scale:g}, the network gets none of the images to attack right;"
        f" for image {first}, {dataset.mistake(first)}"
    )
