"""From a case of the user's property to the problem that is searched."""

from fractions import Fraction
from typing import NamedTuple

from starverify.graph.network import Network
from starverify.graph.property import Case, Constraint
from starverify.methods.problem import Problem
from starverify.options import Arithmetic
from starverify.verification.presolve.balls import with_balls_as_outputs
from starverify.verification.presolve.equal_inputs import merge_equal_inputs
from starverify.verification.presolve.final_activations import without_final_activations
from starverify.verification.presolve.identical_networks import merge_identical_networks
from starverify.verification.presolve.saturation import without_unreachable
from starverify.verification.presolve.unread_outputs import without_unread_outputs
from starverify.verification.runs.question import covering


class Presolved(NamedTuple):
    """`problem` is `case` in float64. It has every counterexample of the user's case."""

    problem: Problem
    case: Case


def presolve(
    network: Network, case: Case, arithmetic: Arithmetic, *, keeps_graph: bool = False
) -> Presolved:
    """With `keeps_graph`, the network keeps its inputs and outputs, as in a reachable set.

    Raises OverflowError, which is a RunOverflowError if only a run of the file may overflow.
    """
    in_floats, relates_inputs = arithmetic != "real", bool(case.region.constraints)
    case = merge_identical_networks(network, case, in_floats=in_floats)
    case = without_unreachable(network.graph, case, in_floats=in_floats)
    network = network if keeps_graph else without_unread_outputs(network, case)
    graph, case = covering(network, case, arithmetic)
    if not keeps_graph:
        graph, case = with_balls_as_outputs(*without_final_activations(graph, case))
        graph, case = merge_equal_inputs(graph, case)
    needs_bounds = any(node.operator.needs_bounds for node in graph.nodes)
    if relates_inputs and not (keeps_graph or needs_bounds):
        from starverify.verification.presolve.twin_layers import without_refuted_comparisons

        case = without_refuted_comparisons(Problem.from_case(graph, case), case)
    if not case.alternatives and needs_bounds:
        # No output is unsafe, but a search must still bound each node. So it gets `0 <= -1`.
        case = Case(case.region, ((Constraint((), ((0, Fraction(0)),), Fraction(-1)),),))
    return Presolved(Problem.from_case(graph, case), case)
