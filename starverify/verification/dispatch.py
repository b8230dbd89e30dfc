"""The search that implements each method."""

from collections.abc import Callable
from functools import cache

from starverify.errors import InputError
from starverify.graph.network import Network
from starverify.graph.property import Case, Region
from starverify.methods.abstract_domain import DeepPoly
from starverify.methods.approximate import ApproximateStar
from starverify.methods.batches import ReachableSet, SingleStarSource
from starverify.methods.exact import ExactStar
from starverify.methods.problem import Problem
from starverify.methods.propagation import Propagation
from starverify.methods.zonotope import DeepZ
from starverify.options import Method, Options
from starverify.parallel.work import Search
from starverify.verification.bab.tree import BranchAndBound


def search_for(problem: Problem, method: Method, options: Options, *, whole_set: bool) -> Search:
    match method:
        case Method.AUTO:
            return BranchAndBound(problem, options.falsify, options.seed)
        case Method.EXACT:
            return ExactStar(problem, stop_at_suspects=not whole_set, prefilter=options.prefilter)
        case Method.APPROX:
            return ApproximateStar(problem, options.prefilter, verdict_only=not whole_set)
        case Method.ZONOTOPE:
            return DeepZ(problem)
        case Method.ABSTRACT_DOMAIN:
            return DeepPoly(problem, options.lp_bounds)


def reachable_sets(
    network: Network, method: Method, options: Options
) -> Callable[[Region], ReachableSet]:
    """Gives the method's reachable set over a region, and the same one when asked again."""

    @cache
    def set_over(region: Region) -> ReachableSet:
        problem = Problem.from_case(network.graph, Case(region, ()))
        match search_for(problem, method, options, whole_set=True):
            case ExactStar() as exact:
                return ReachableSet(exact, problem.inputs.zonotope)
            case Propagation() as approximate:
                return ReachableSet(SingleStarSource(approximate), problem.inputs.zonotope)
        raise InputError(f"-m {method} builds no reachable set")

    return set_over
