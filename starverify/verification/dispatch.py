"""The search that stands for each method."""

from starverify.methods.abstract_domain import DeepPoly
from starverify.methods.approximate import ApproximateStar
from starverify.methods.exact import ExactStar
from starverify.methods.problem import Problem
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
