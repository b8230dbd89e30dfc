"""The public Python API. docs/api.md describes it, and the arguments that its functions share."""

from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing
from dataclasses import replace
from fractions import Fraction
from functools import partial
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, SupportsFloat

from numpy.typing import ArrayLike

from starverify.analysis import arguments
from starverify.analysis.batch import tasks as batch
from starverify.analysis.budget import ResourceBudget
from starverify.analysis.instance import Instance, Settings
from starverify.analysis.reach import counter_inputs, ranges, set_building
from starverify.analysis.reach.counter_inputs import CounterInputs
from starverify.analysis.reach.projections import Plane
from starverify.analysis.reach.ranges import Reach
from starverify.analysis.reach.reach_analysis import ReachSettings, UnfinishedError
from starverify.analysis.reading import read_network, read_query
from starverify.analysis.robustness.attacks import named_attack
from starverify.analysis.robustness.certification import (
    Accuracy,
    Certification,
    certify,
    choose_sample,
)
from starverify.analysis.robustness.dataset import ImageDataset
from starverify.analysis.robustness.methods import only_method
from starverify.analysis.robustness.radius import DEFAULT_TOLERANCE, Radii, largest_radius
from starverify.errors import InputError, InternalError, LimitError, ShapeError, StarverifyError
from starverify.formats.networks import NetworkSource
from starverify.formats.output_files import PROOF, check_outputs
from starverify.formats.queries import Networks, PropertySource, Query, QueryReader, name_of
from starverify.formats.sets.saved_sets import COUNTER_INPUTS, REACHABLE_SET
from starverify.formats.vnnlib.making import Inequalities, make_property
from starverify.graph.network import Network
from starverify.graph.property import Property
from starverify.options import DEFAULT_OPTIONS, Method, Options
from starverify.sets.convex import Box, Polytope, Star, Zonotope
from starverify.verification.loop.result import LoopResult, Trajectory, Tube
from starverify.verification.result import (
    Counterexample,
    Failure,
    Progress,
    Proof,
    Reason,
    Result,
    Verdict,
)

if TYPE_CHECKING:
    from distributed import Client

    from starverify.analysis.checking import ProofCheck
    from starverify.analysis.refining.comparison import Comparison, compare
    from starverify.analysis.refining.likelihood import Probability, probability
    from starverify.analysis.refining.pairs import monotonic, same_class
else:
    # The commands that import this module have no use for these.
    _ON_DEMAND = {
        "checking": ("ProofCheck",),
        "refining.comparison": ("Comparison", "compare"),
        "refining.likelihood": ("Probability", "probability"),
        "refining.pairs": ("monotonic", "same_class"),
    }

    def __getattr__(name: str) -> object:
        for module, names in _ON_DEMAND.items():
            if name in names:
                return getattr(import_module(f"starverify.analysis.{module}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


__all__ = [
    "Accuracy",
    "Box",
    "Certification",
    "Comparison",
    "CounterInputs",
    "Counterexample",
    "Failure",
    "Inequalities",
    "InputError",
    "InternalError",
    "LimitError",
    "LoopResult",
    "Method",
    "Network",
    "Options",
    "Polytope",
    "Probability",
    "Progress",
    "Proof",
    "ProofCheck",
    "Property",
    "Query",
    "Radii",
    "Reach",
    "Reason",
    "Result",
    "ShapeError",
    "Star",
    "StarverifyError",
    "Trajectory",
    "Tube",
    "UnfinishedError",
    "Verdict",
    "Zonotope",
    "check",
    "compare",
    "counterset",
    "make_property",
    "monotonic",
    "probability",
    "radius",
    "reach",
    "read_network",
    "read_query",
    "robustness",
    "same_class",
    "verify",
    "verify_all",
    "verify_loop",
]


def verify(
    network: Networks,
    property: PropertySource,
    *,
    method: Method | str = "auto",
    options: Options = DEFAULT_OPTIONS,
    timeout: float | None = None,
    jobs: int | None = None,
    max_memory: int | None = None,
    client: "Client | None" = None,
    on_progress: Callable[[Progress], None] | None = None,
    proof: str | PathLike[str] | None = None,
) -> Result:
    """Prove that no input of the property's region is unsafe, or find one that is.

    A limit that is reached gives the verdict UNKNOWN, and no error. `proof` is a file for a proof
    of the verdict.
    """
    budget = ResourceBudget(
        arguments.seconds(timeout), arguments.resources(jobs, max_memory, client)
    )
    read = partial(
        QueryReader.for_verdicts(read_network).read,
        network,
        property,
        **options.reading,
        allow_vacuous=options.allow_vacuous,
    )
    name = name_of(network, "the network")
    settings = Settings(name, read, arguments.method(method), options, budget)
    if proof is None:
        return Instance(settings).run(on_progress)
    from starverify.analysis.proofs import ProvedInstance

    check_outputs([(target := arguments.path("proof", proof), PROOF)], [])
    return ProvedInstance(settings, lambda: (network, property), target).run(on_progress)


def check(
    network: str | PathLike[str], property: str | PathLike[str], proof: str | PathLike[str]
) -> "ProofCheck":
    """Whether a proof is valid for these files. Raises InputError if one cannot be used."""
    from starverify.analysis.checking import ProofFiles, check_one

    files = {"network": network, "property": property, "proof": proof}
    outcome = check_one(ProofFiles(*map(arguments.path, files, files.values())))
    if isinstance(outcome, InputError):
        raise outcome
    return outcome


def verify_all(
    instances: Iterable[tuple[Networks, PropertySource]],
    *,
    method: Method | str = "auto",
    options: Options = DEFAULT_OPTIONS,
    timeout: float | None = None,
    jobs: int | None = None,
    max_memory: int | None = None,
    client: "Client | None" = None,
) -> Generator[Result | InputError, None, None]:
    """Yield the result of each pair in order, or the error of one that cannot be used.

    Easy instances run side by side, and a hard one gets every core. `timeout` is for each.
    """
    tasks = [
        arguments.task(network, unsafe, method, options, timeout) for network, unsafe in instances
    ]
    resources = arguments.resources(jobs, max_memory, client)
    with closing(batch.verify_all(tasks, resources=resources)) as rows:
        yield from (row.outcome for row in rows)


def verify_loop(
    problem: str | PathLike[str],
    *,
    keep_tube: bool = False,
    options: Options = DEFAULT_OPTIONS,
    timeout: float | None = None,
    jobs: int | None = None,
    max_memory: int | None = None,
    client: "Client | None" = None,
    on_progress: Callable[[Progress], None] | None = None,
) -> LoopResult:
    """Prove that a controller and its plant meet the requirements of a problem file, or find a
    run that does not. With `keep_tube`, the result also bounds each state over time."""
    from starverify.analysis.loop.instance import LoopInstance, states_of

    if not isinstance(problem, str | PathLike):
        raise InputError(f"problem must be the path of a TOML file, not {problem!r}")
    budget = ResourceBudget(
        arguments.seconds(timeout), arguments.resources(jobs, max_memory, client)
    )
    quantities = states_of if keep_tube else None
    return LoopInstance(Path(problem), options, budget, quantities).run(on_progress)


def reach(
    network: Networks | Query,
    property: PropertySource | Box | None = None,
    *,
    method: Method | str = "exact",
    tolerance: float | str | None = None,
    keep_stars: bool = False,
    save: str | PathLike[str] | None = None,
    planes: Sequence[Plane] = (),
    options: Options = DEFAULT_OPTIONS,
    timeout: float | None = None,
    jobs: int | None = None,
    max_memory: int | None = None,
    client: "Client | None" = None,
    on_progress: Callable[[Progress], None] | None = None,
) -> Reach:
    """The range of each output over a box, or over the input region of a property.

    With `keep_stars`, the result also holds the reachable set. Raises UnfinishedError at a limit.
    But "auto" refines the ranges to within `tolerance`, and at a limit gives those that it has.
    """
    resources = arguments.resources(jobs, max_memory, client)
    settings = ReachSettings(
        arguments.method(method), options, resources, arguments.seconds(timeout), on_progress
    )
    needs_set = bool(keep_stars or save or planes)
    if tolerance is not None or (settings.method is Method.AUTO and not needs_set):
        budget = ResourceBudget(settings.timeout, resources)
        network, property = set_building.read_within(budget, network, property, options), None
        settings = replace(settings, timeout=budget.seconds_left)
        if set_building.is_refined(network, settings.method, tolerance, needs_set=needs_set):
            from starverify.analysis.refining.ranges import refined_reach

            return refined_reach(network, settings, tolerance)
    build = partial(ranges.reach, planes=planes, keep_stars=keep_stars)
    return set_building.build(build, network, property, settings, save, REACHABLE_SET)


def counterset(
    network: Networks | Query,
    property: PropertySource | None = None,
    *,
    samples: int = 0,
    keep_stars: bool = False,
    save: str | PathLike[str] | None = None,
    planes: Sequence[Plane] = (),
    options: Options = DEFAULT_OPTIONS,
    timeout: float | None = None,
    jobs: int | None = None,
    max_memory: int | None = None,
    client: "Client | None" = None,
    on_progress: Callable[[Progress], None] | None = None,
) -> CounterInputs:
    """All the inputs that violate a property: their share of the region, and `samples` of them.

    With `keep_stars`, the result also holds the set itself. Raises UnfinishedError at a limit.
    """
    if isinstance(property, Box):
        raise InputError("a box says nothing of what is unsafe; see make_property")
    resources = arguments.resources(jobs, max_memory, client)
    settings = ReachSettings(
        Method.EXACT, options, resources, arguments.seconds(timeout), on_progress
    )
    samples = arguments.whole("samples", samples, least=0)
    build = partial(
        counter_inputs.counter_inputs, samples=samples, planes=planes, keep_stars=keep_stars
    )
    return set_building.build(build, network, property, settings, save, COUNTER_INPUTS)


def radius(
    network: NetworkSource,
    image: str | Path | ArrayLike,
    *,
    label: int | None = None,
    output_range: tuple[SupportsFloat, SupportsFloat] | None = None,
    scale: SupportsFloat | None = None,
    clip: tuple[SupportsFloat, SupportsFloat] | None = None,
    index: int | None = None,
    tolerance: Fraction | float = DEFAULT_TOLERANCE,
    method: Method | str = "auto",
    options: Options = DEFAULT_OPTIONS,
    timeout: float | None = None,
    jobs: int | None = None,
    max_memory: int | None = None,
    client: "Client | None" = None,
    on_probe: Callable[[Radii], None] | None = None,
) -> Radii:
    """The largest L-infinity radius around `image / scale` in which the network is proved robust.

    Robust means that `label` stays the highest output, or that all stay in `output_range`.
    The search ends at `timeout` with the radii that it has, which `on_probe` gets as they come.
    """
    budget = ResourceBudget(
        arguments.seconds(timeout), arguments.resources(jobs, max_memory, client)
    )
    goal = arguments.goal(label, output_range)
    read = partial(
        ImageDataset.read, network, image, scale=scale, clip=clip, goal=goal, **options.reading
    )
    return largest_radius(
        budget.spend(read),
        arguments.method(method),
        index=index,
        options=options,
        tolerance=tolerance,
        timeout=budget.seconds_left,
        resources=budget.resources,
        on_probe=on_probe,
    )


def robustness(
    network: NetworkSource,
    images: str | Path | Sequence[str | Path] | ArrayLike,
    *,
    delta: Fraction | float | str,
    attack: str = "linf",
    threshold: float | None = None,
    labels: str | Path | ArrayLike | None = None,
    output_range: tuple[SupportsFloat, SupportsFloat] | None = None,
    scale: SupportsFloat | None = None,
    clip: tuple[SupportsFloat, SupportsFloat] | None = None,
    count: int | None = None,
    method: Method | str | None = None,
    options: Options = DEFAULT_OPTIONS,
    timeout: float | None = None,
    jobs: int | None = None,
    max_memory: int | None = None,
    client: "Client | None" = None,
    on_image: Callable[[int, Result], None] | None = None,
) -> Certification:
    """Verify each image under one attack, and with labels measure the accuracy.

    `timeout` is for each image. The method is `auto` by default, or the only one for a ball.
    """
    chosen = named_attack(attack, delta, threshold)
    resources = arguments.resources(jobs, max_memory, client)
    if labels is not None and output_range is not None:
        raise InputError("give labels or output_range, but not both")
    goal = arguments.goal(None, output_range)
    dataset = ImageDataset.read(
        network, images, labels=labels, scale=scale, clip=clip, goal=goal, **options.reading
    )
    count = None if count is None else arguments.whole("count", count, least=1)
    return certify(
        dataset,
        choose_sample(dataset, chosen, count),
        arguments.method(method or only_method(chosen) or Method.AUTO),
        options=options,
        timeout=arguments.seconds(timeout),
        resources=resources,
        on_image=on_image,
    )
