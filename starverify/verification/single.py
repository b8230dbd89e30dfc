"""Verify one property, with a search for each of its cases."""

from collections.abc import Callable
from dataclasses import replace

from starverify.graph.agreement import check_on_regions
from starverify.graph.network import Network
from starverify.graph.property import Property
from starverify.options import DEFAULT_OPTIONS, Method, Options
from starverify.parallel.resources import Resources
from starverify.parallel.scheduler import run_jobs
from starverify.parallel.work import Search
from starverify.verification.cases import CaseProof
from starverify.verification.coordinator import Assignment, Coordinator
from starverify.verification.dispatch import search_for
from starverify.verification.result import Progress, Result
from starverify.verification.runs.question import arithmetic_of, stated_cases
from starverify.verification.verdict import Evidence


class Verification:
    """Call `run`, or schedule `job` among others and then call `result`.

    With `whole_set`, a counterexample does not end the reachability analysis. `dispatch`
    chooses each case's search.
    """

    def __init__(
        self,
        network: Network,
        unsafe: Property,
        method: Method,
        *,
        options: Options = DEFAULT_OPTIONS,
        timeout: float | None = None,
        whole_set: bool = False,
        on_progress: Callable[[Progress], None] | None = None,
        dispatch: Callable[..., Search] = search_for,
    ) -> None:
        check_on_regions(network, unsafe)
        options = replace(options, arithmetic=arithmetic_of(network, unsafe, options.arithmetic))
        self.evidence = evidence = Evidence(unsafe.tensors, options.arithmetic)
        assignments = []
        for case in stated_cases(network, unsafe, options.arithmetic):
            with evidence.recording_gaps():
                proof = CaseProof(network, case, method, options, dispatch)
                if proof.is_empty():
                    continue
                evidence.has_inputs = True
                search = proof.first_search(whole_set=whole_set)
                if whole_set or proof.needs_search():
                    assignments.append(Assignment(search, [(evidence, proof)]))
        self._coordinator = Coordinator(
            [evidence],
            assignments,
            method,
            warnings=network.warnings,
            timeout=timeout,
            whole_set=whole_set,
            on_progress=on_progress,
        )
        self.job = self._coordinator.job

    def run(self, resources: Resources | int = 1) -> Result:
        list(run_jobs([self.job], resources))
        return self.result()

    def result(self) -> Result:
        """Raises InputError if the user's file could not be run on a candidate."""
        return self._coordinator.result(self.evidence)
