"""Answer one query for the standard's `verify`."""

from dataclasses import replace

from starverify.formats.strict_queries import StrictQuery
from starverify.parallel.resources import Resources
from starverify.search.result import Method, Options, Reason, Result, Verdict
from starverify.search.verification import Verification

_UNBOUNDED = "the input region is unbounded, so it was only searched for a counterexample"


def solve(
    query: StrictQuery,
    method: Method,
    options: Options,
    timeout: float | None,
    resources: Resources,
) -> Result:
    result = Verification(
        query.network, query.unsafe, method, options=options, timeout=timeout
    ).run(resources)  # type: ignore[arg-type]
    if query.is_windowed and result.verdict is Verdict.SAFE:
        result = replace(
            result,
            verdict=Verdict.UNKNOWN,
            reason=Reason.IMPRECISE,
            warnings=(*result.warnings, _UNBOUNDED),
        )
    return replace(result, warnings=query.warnings + result.warnings)
