"""The search that implements each method. Only the one that is used gets imported."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import TYPE_CHECKING

from starverify.bounds.stages import has_stages
from starverify.errors import InputError
from starverify.graph.network import Network
from starverify.graph.operators.activation import Activation
from starverify.graph.passes.lower import unrolled_size
from starverify.graph.property import Case, Region
from starverify.methods.problem import Problem
from starverify.options import Method, Options
from starverify.parallel.work import Search
from starverify.verification.runs.question import covering

if TYPE_CHECKING:
    from starverify.methods.batches import ReachableSet

# With so few inputs, splitting them beats splitting neurons.
_FEW_INPUTS = 16
# With so few neurons and weights in explicit matrices, each subdomain's LP is worth its cost.
_FEW_NEURONS, _FEW_WEIGHTS = 1000, 100_000
# Past this many weights in explicit matrices, the search with LPs is too slow to be of use.
_MOST_UNROLLED = 20_000_000
# With more terms than this in matrix products of two signals, their squares are too many to split.
_FEW_TERMS = 4096


def search_for(problem: Problem, method: Method, options: Options, *, whole_set: bool) -> Search:
    """With `whole_set`, a star that may meet the unsafe set does not end or pause the search."""
    match method:
        case Method.AUTO if choices := _input_choices(problem):
            return choices
        case Method.AUTO if is_large(problem):
            return _batched(problem.linearised() if _has_many_terms(problem) else problem, options)
        case Method.AUTO:
            from starverify.verification.bab.tree import BranchAndBound

            return BranchAndBound(problem, options.falsify, options.seed)
        case Method.EXACT:
            from starverify.methods.exact import ExactStar

            return ExactStar(problem, stop_at_suspects=not whole_set, prefilter=options.prefilter)
        case Method.APPROX:
            from starverify.methods.approximate import ApproximateStar

            return ApproximateStar(problem, options.prefilter, verdict_only=not whole_set)
        case Method.ZONOTOPE:
            from starverify.methods.zonotope import DeepZ

            return DeepZ(problem)
        case Method.ABSTRACT_DOMAIN:
            from starverify.methods.abstract_domain import DeepPoly

            return DeepPoly(problem, options.lp_bounds)


def _batched(problem: Problem, options: Options) -> Search:
    from starverify.verification.beta_crown.search import BetaCrown

    has_fallback = unrolled_size(problem.graph) <= _MOST_UNROLLED
    return BetaCrown(problem, options.falsify, options.seed, has_fallback)


def _has_many_terms(problem: Problem) -> bool:
    if not problem.with_products:
        return False
    from starverify.graph.passes.linearise import matrix_terms

    return matrix_terms(problem.with_products) > _FEW_TERMS


def _input_choices(problem: Problem) -> Search | None:
    """A search with no LP, if one hidden layer confines each input to two values."""
    activations = sum(isinstance(node.operator, Activation) for node in problem.body.nodes)
    if activations != 1 or len(problem.alternatives) != 1:
        return None
    from starverify.verification.bab.input_choices import InputChoices
    from starverify.verification.bab.two_valued import two_valued

    return InputChoices(problem, confined) if (confined := two_valued(problem)) else None


def is_large(problem: Problem) -> bool:
    """Whether `auto` bounds it in batches, and not by LPs."""
    if not (has_stages(problem.graph) and all(map(len, problem.alternatives))):
        return False
    nodes = problem.graph.nodes
    neurons = sum(node.size for node in nodes if isinstance(node.operator, Activation))
    free_inputs = int((problem.box.lower < problem.box.upper).sum())
    weights = unrolled_size(problem.graph)
    is_small = neurons <= _FEW_NEURONS and weights <= _FEW_WEIGHTS
    return weights > _MOST_UNROLLED or not (is_small or free_inputs <= _FEW_INPUTS)


def fallbacks_for(search: Search, problem: Problem, options: Options) -> Iterator[Search]:
    """The searches that take over the problem in turn, while each gives something up."""
    from starverify.verification.bab.input_choices import InputChoices
    from starverify.verification.bab.tree import BranchAndBound
    from starverify.verification.beta_crown.search import BetaCrown

    if isinstance(search, BetaCrown) and search.problem.is_linearised:
        yield (search := _batched(problem, options))
    if isinstance(search, InputChoices) or (isinstance(search, BetaCrown) and search.has_fallback):
        yield BranchAndBound(search.problem, options.falsify, options.seed)


def reachable_sets(
    network: Network, method: Method, options: Options
) -> Callable[[Region], "ReachableSet"]:
    """Gives the method's reachable set over a region, and the same one when asked again."""
    from starverify.methods.batches import ReachableSet, SingleStarSource
    from starverify.methods.exact import ExactStar
    from starverify.methods.propagation import Propagation

    @cache
    def set_over(region: Region) -> ReachableSet:
        problem = Problem.from_case(*covering(network, Case(region, ()), options.arithmetic))
        match search_for(problem, method, options, whole_set=True):
            case ExactStar() as exact:
                return ReachableSet(exact, problem.inputs.zonotope)
            case Propagation() as approximate:
                return ReachableSet(SingleStarSource(approximate), problem.inputs.zonotope)
        raise InputError(f"-m {method} builds no reachable set")

    return set_over
