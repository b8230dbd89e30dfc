"""Verify one property, with a search for each of its cases."""

from collections.abc import Callable

from starverify.graph.agreement import check_on_regions
from starverify.graph.network import Network
from starverify.graph.property import Property
from starverify.methods.problem import Problem
from starverify.options import DEFAULT_OPTIONS, Method, Options
from starverify.parallel.resources import Resources
from starverify.parallel.scheduler import run_jobs
from starverify.parallel.work import Search
from starverify.verification.cases import CaseProof
from starverify.verification.coordinator import Assignment, Coordinator
from starverify.verification.counterexample.replay import Replay
from starverify.verification.dispatch import fallback_for, search_for
from starverify.verification.presolve.equal_inputs import merge_equal_inputs
from starverify.verification.presolve.final_activations import without_final_activations
from starverify.verification.presolve.identical_networks import merge_identical_networks
from starverify.verification.presolve.saturation import without_unreachable
from starverify.verification.result import Progress, Result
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
        self.evidence = evidence = Evidence(unsafe.tensors)
        assignments = []
        for case in unsafe.cases:
            with evidence.recording_gaps():
                possible = without_unreachable(
                    network.graph, merge_identical_networks(network, case)
                )
                searched, restated = merge_equal_inputs(
                    *without_final_activations(network.graph, possible)
                )
                problem = Problem.from_case(searched, restated)
                if problem.is_empty():
                    continue
                evidence.has_inputs = True
                search = dispatch(problem, method, options, whole_set=whole_set)
                is_proved_by_presolve = case.alternatives and not restated.alternatives
                if whole_set or not is_proved_by_presolve:
                    replay = Replay(network, case, problem)
                    proof = CaseProof(problem, restated, replay, method, fallback_for(search))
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
