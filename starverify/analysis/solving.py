"""Answer one query for the standard's `verify`."""

from dataclasses import replace

from starverify.formats.strict_queries import StrictQuery
from starverify.parallel.scheduler import usable_cores
from starverify.search.result import Method, Options, Reason, Result, Verdict
from starverify.search.verification import Verification

_UNBOUNDED = "the input region is unbounded, so it was only searched for a counterexample"


def solve(
    query: StrictQuery, method: Method, options: Options, timeout: float | None, jobs: int | None
) -> Result:
    result = Verification(
        query.network, query.unsafe, method, options=options, timeout=timeout
    ).run(jobs or usable_cores())
    if query.is_windowed and result.verdict is Verdict.SAFE:
        result = replace(
            result,
            verdict=Verdict.UNKNOWN,
            reason=Reason.IMPRECISE,
            warnings=(*result.warnings, _UNBOUNDED),
        )
    return replace(result, warnings=query.warnings + result.warnings)
