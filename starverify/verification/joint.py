"""Verify several properties against one reachable set, which is computed or read only once."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from starverify.frozen import frozen
from starverify.graph.agreement import check_on_regions
from starverify.graph.network import Network
from starverify.graph.property import Property, Region
from starverify.methods.batches import BatchSearch, ReachableSet
from starverify.methods.problem import Findings
from starverify.methods.safety_check import SafetyCheck
from starverify.options import DEFAULT_OPTIONS, Method, Options
from starverify.sets.stars import Stars
from starverify.verification.cases import CaseProof
from starverify.verification.coordinator import Assignment, Coordinator
from starverify.verification.presolved import presolve
from starverify.verification.result import Progress, Result
from starverify.verification.runs.question import RunOverflowError, arithmetic_of, stated_cases
from starverify.verification.verdict import Evidence


class JointVerification:
    """Schedule `job`, and then call `result` for each property.

    `set_over` gives the reachable set of a region that contains the given one. `method` made it,
    in `options.arithmetic`.
    """

    def __init__(
        self,
        network: Network,
        properties: Sequence[Property],
        method: Method,
        set_over: Callable[[Region], ReachableSet],
        *,
        options: Options = DEFAULT_OPTIONS,
        timeout: float | None = None,
        on_progress: Callable[[Progress], None] | None = None,
    ) -> None:
        if any(arithmetic_of(network, each, options.arithmetic) == "real" for each in properties):
            options = replace(options, arithmetic="real")
        self._evidence = [Evidence(unsafe.tensors, options.arithmetic) for unsafe in properties]
        users: dict[ReachableSet, list[tuple[SafetyCheck, Evidence, CaseProof]]] = defaultdict(list)
        alone = []
        for unsafe, evidence in zip(properties, self._evidence, strict=True):
            check_on_regions(network, unsafe)
            for case in stated_cases(network, unsafe, options.arithmetic):
                with evidence.recording_gaps():
                    proof = CaseProof(network, case, method, options)
                    if proof.is_empty():
                        continue
                    evidence.has_inputs = True
                    try:
                        problem, _ = presolve(network, case, options.arithmetic, keeps_graph=True)
                    except RunOverflowError:
                        alone.append(Assignment(proof.first_search(), [(evidence, proof)]))
                        continue
                    reachable = set_over(case.region)
                    check = SafetyCheck.of(problem, reachable.inputs)
                    users[reachable].append((check, evidence, proof))
        assignments = [
            Assignment(
                BatchSearch(reachable.source, _Checks([each[0] for each in cases], method)),
                [each[1:] for each in cases],
            )
            for reachable, cases in users.items()
        ]
        self._coordinator = Coordinator(
            self._evidence,
            assignments + alone,
            method,
            warnings=network.warnings,
            timeout=timeout,
            on_progress=on_progress,
        )
        self.job = self._coordinator.job

    def result(self, index: int) -> Result:
        """Raises InputError if the user's file could not be run on a candidate."""
        return self._coordinator.result(self._evidence[index])


@frozen(eq=True)
class _Checks:
    """The safety check of each case, on one batch of stars."""

    checks: list[SafetyCheck]
    method: Method

    def __call__(self, stars: Stars, deadline: float) -> list[Findings]:
        return [self._findings(check, stars, deadline) for check in self.checks]

    def _findings(self, check: SafetyCheck, stars: Stars, deadline: float) -> Findings:
        """Only exact stars give candidates. The deepest violation comes first."""
        met, inputs = check.intersections(stars, deadline), check.inputs
        points = met.points[np.argsort(met.depths), : inputs.variables]
        candidates = tuple(map(inputs.at, points)) if self.method.is_complete else ()
        return Findings(lps=met.lps, undecided=len(points) > 0, candidates=candidates)
