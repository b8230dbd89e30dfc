"""Read the query, build a reachable set or a counter-input set, and save it if asked."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from operator import lt
from os import PathLike
from pathlib import Path
from typing import TypeVar

from starverify.analysis.budget import ResourceBudget
from starverify.analysis.reach.reach_analysis import ReachSettings, UnfinishedError
from starverify.analysis.reading import InputRanges, read_query
from starverify.errors import InputError, LimitError
from starverify.formats.fingerprints import fingerprint
from starverify.formats.output_files import SAVED_SET, check_outputs
from starverify.formats.queries import Networks, PropertySource, Query, name_of
from starverify.formats.sets.saved_sets import new_set
from starverify.graph.limits import ModelError
from starverify.methods.exact import first_smooth
from starverify.options import Method, Options
from starverify.parallel.job import Ending
from starverify.sets.convex import Box
from starverify.verification.result import Seconds, Statistics, reason_for
from starverify.verification.runs.question import arithmetic_of

Built = TypeVar("Built")

# With more, bisecting the inputs seldom comes to an end.
_FEW_INPUTS = 16


def build(
    builder: Callable[..., Built],
    network: Networks | Query,
    unsafe: PropertySource | Box | None,
    settings: ReachSettings,
    save: str | PathLike[str] | None,
    content: str,
) -> Built:
    """`builder` takes the network, the property, the settings and a `writer`."""
    budget = ResourceBudget(settings.timeout, settings.resources)
    query = read_within(budget, network, unsafe, settings.options)
    method = method_for(query, settings.method)
    settings = replace(settings, method=method, timeout=budget.seconds_left)
    run = partial(builder, query.network, query.property, settings)
    try:
        if save is None:
            return run()
        if query.file is None:
            raise InputError("a saved set is tied to its network's file, so give that by its path")
        inputs = [query.file, *([Path(unsafe)] if isinstance(unsafe, str | PathLike) else [])]
        check_outputs([(Path(save), SAVED_SET)], inputs)
        arithmetic = arithmetic_of(query.network, query.property, settings.options.arithmetic)
        network_id = fingerprint(query.file, query.network)
        with new_set(Path(save), content, method, arithmetic, network_id) as writer:
            return run(writer=writer)
    except ModelError as error:
        raise InputError.in_file(name_of(query.file, "the network"), str(error)) from None


def read_within(
    budget: ResourceBudget,
    network: Networks | Query,
    unsafe: PropertySource | Box | InputRanges | None,
    options: Options,
) -> Query:
    """Raises UnfinishedError."""
    if isinstance(network, Query) and unsafe is None:
        return network
    if isinstance(network, Query) or unsafe is None:
        raise InputError("give a network and a property, or else only a Query")
    read = partial(read_query, allow_vacuous=options.allow_vacuous, **options.reading)
    try:
        return budget.spend(partial(read, network, unsafe))
    except LimitError as error:
        effort = Statistics(stars=0, lps=0, seconds=Seconds(budget.spent, 0.0), settled=0.0)
        raise UnfinishedError(reason_for(Ending.of(error)), effort) from None


def is_refined(query: Query, method: Method, tolerance: object, *, needs_set: bool) -> bool:
    """Whether the ranges come from bisecting the inputs, and not from a set."""
    if method is not Method.AUTO or needs_set:
        if tolerance is not None:
            raise InputError("a tolerance needs the method auto, and no set to keep, save or plot")
        return False
    regions = {case.region for case in query.property.cases}
    if tolerance is not None or len(regions) != 1:
        return tolerance is not None
    [box] = regions
    return not box.constraints and sum(map(lt, box.lower, box.upper)) <= _FEW_INPUTS


def method_for(query: Query, method: Method) -> Method:
    """`auto` stands for the tightest method that applies."""
    if method is not Method.AUTO:
        return method
    return Method.APPROX if first_smooth(query.network.graph) else Method.EXACT
