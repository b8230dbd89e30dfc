"""Results and rows with plain values, for tests to vary."""

from dataclasses import replace

from starverify.analysis.batch.tasks import Row, Task
from starverify.errors import InputError
from starverify.options import Method
from starverify.verification.result import Counterexample, Reason, Result, Seconds, Verdict

SAFE = Result(Method.EXACT, Verdict.SAFE, None, 502, 9130, Seconds(1.5, 0.5), settled=1.0)
UNSAFE = replace(
    SAFE, verdict=Verdict.UNSAFE, counterexample=Counterexample((0.1 + 0.2, -1.0), (1e-30,))
)
TIMED_OUT = replace(SAFE, verdict=Verdict.UNKNOWN, reason=Reason.TIMEOUT, settled=0.99999)
IMPRECISE = replace(SAFE, verdict=Verdict.UNKNOWN, reason=Reason.IMPRECISE)
UNREADABLE = InputError("n.onnx: no such file")


def row(outcome, network="n.onnx", property="p.vnnlib", method=Method.EXACT):
    return Row(Task(network, property, method), outcome)
