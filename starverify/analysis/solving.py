"""Answer one query for the standard's `verify`."""

from dataclasses import replace
from functools import partial

from starverify.analysis.budget import ResourceBudget
from starverify.formats.strict_queries import StrictQuery
from starverify.options import Method, Options
from starverify.verification.result import Reason, Result
from starverify.verification.single import Verification

_UNBOUNDED = "the input region is unbounded, so it was only searched for a counterexample"


def solve(query: StrictQuery, method: Method, options: Options, budget: ResourceBudget) -> Result:
    """Raises LimitError if the search cannot begin."""
    start = partial(Verification, query.network, query.unsafe, method, options=options)
    verification = budget.spend(start)
    verification.job.timeout = budget.seconds_left
    if query.is_windowed:
        verification.evidence.gap = Reason.IMPRECISE
    result = verification.run(budget.resources)
    unbounded = (_UNBOUNDED,) * (query.is_windowed and result.reason is Reason.IMPRECISE)
    return replace(result, warnings=query.warnings + result.warnings + unbounded)
