import pytest

from starverify.errors import InputError
from starverify.graph.network import Network
from starverify.methods.problem import Findings
from starverify.options import Method, Options
from starverify.parallel.job import Ending
from starverify.verification.cases import CaseProof
from starverify.verification.counterexample.replay import Violation
from starverify.verification.result import Counterexample, Reason, Verdict
from starverify.verification.verdict import Evidence
from tests.small_networks import constraint, unsafe_set

SAFE = Verdict.SAFE, None


def one_case(method=Method.EXACT):
    network = Network.from_arrays([[[1.0]]], [[0.0]])
    (case,) = unsafe_set(network, [constraint([1], -2)]).cases
    proof = CaseProof(network, case, method, Options(arithmetic="real"))
    return Evidence((), "real", [proof]), proof


@pytest.mark.parametrize("ending", [*Ending, None])
def test_only_an_exhausted_job_is_safe(ending):
    evidence, _ = one_case()
    assert (evidence.verdict(ending) == SAFE) == (ending is Ending.EXHAUSTED)


@pytest.mark.parametrize("ending", Ending)
def test_a_counterexample_outweighs_any_doubt(ending):
    evidence = Evidence(
        (), "real", violation=Violation(Counterexample((0.0,), (0.0,)), False), gap=Reason.MEMORY
    )
    assert evidence.verdict(ending) == (Verdict.UNSAFE, None)


@pytest.mark.parametrize(
    ("error", "reason"),
    [(OverflowError, "numerical"), (MemoryError, "memory"), (TimeoutError, "timeout")],
)
def test_work_that_was_skipped_rules_out_safe(error, reason):
    evidence, _ = one_case()
    with evidence.recording_gaps():
        raise error
    assert evidence.verdict(Ending.EXHAUSTED) == (Verdict.UNKNOWN, reason)


def test_a_file_that_cannot_be_run_gives_no_verdict():
    with pytest.raises(InputError):
        Evidence((), "real", error=InputError("cannot be run")).verdict(Ending.EXHAUSTED)


def test_a_later_stage_takes_over_the_doubt_and_the_last_one_keeps_it():
    evidence, proof = one_case()
    assert proof.next_search() is None
    proof.record(Findings(undecided=True))
    assert proof.next_search() is not None
    assert evidence.verdict(Ending.EXHAUSTED) == SAFE
    proof.record(Findings(undecided=True))
    while proof.next_search():
        proof.record(Findings(undecided=True))
    assert evidence.verdict(Ending.EXHAUSTED) == (Verdict.UNKNOWN, Reason.NUMERICAL)


def test_an_incomplete_method_has_no_later_stage():
    evidence, proof = one_case(Method.ZONOTOPE)
    proof.record(Findings(undecided=True))
    assert proof.next_search() is None
    assert evidence.verdict(Ending.EXHAUSTED) == (Verdict.UNKNOWN, Reason.IMPRECISE)
