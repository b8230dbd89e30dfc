"""Answer one query for the standard's `verify`."""

from dataclasses import replace
from functools import partial

from starverify.analysis.allowance import Allowance
from starverify.formats.strict_queries import StrictQuery
from starverify.search.result import Method, Options, Reason, Result, Verdict
from starverify.search.verification import Verification

_UNBOUNDED = "the input region is unbounded, so it was only searched for a counterexample"


def solve(query: StrictQuery, method: Method, options: Options, allowance: Allowance) -> Result:
    """Raises LimitError if the search cannot begin."""
    start = partial(Verification, query.network, query.unsafe, method, options=options)
    verification = allowance.spend(start)
    verification.job.timeout = allowance.seconds_left
    result = verification.run(allowance.resources)
    if query.is_windowed and result.verdict is Verdict.SAFE:
        result = replace(
            result,
            verdict=Verdict.UNKNOWN,
            reason=Reason.IMPRECISE,
            warnings=(*result.warnings, _UNBOUNDED),
        )
    return replace(result, warnings=query.warnings + result.warnings)
