"""A problem as the bound engine takes it."""

from collections.abc import Callable

import numpy as np

from starverify.bounds.crown import Crown, NeuronBounds
from starverify.bounds.stages import stages_of
from starverify.graph.operators.deviation import Deviation
from starverify.graph.operators.linear import Linear
from starverify.graph.operators.maps import Dense
from starverify.kernel.batched import Optimiser, Plan, new_optimiser
from starverify.methods.problem import Problem
from starverify.parallel.work import Gathered
from starverify.verification.beta_crown.root import RootBounder


def crown_for(problem: Problem, optimiser: Callable[[Plan], Optimiser] = new_optimiser) -> Crown:
    cuts = problem.cuts
    maps = tuple(Dense(np.asarray(matrix)) for matrix in cuts.weights.values())
    constraints = Linear(maps, cuts.bias, Deviation(0.0, cuts.weight_error, cuts.bias_error))
    return Crown(stages_of(problem.graph, constraints), optimiser)


def largest_activation(problem: Problem) -> float:
    """A bound on the size of every activation's values, from the root's first round alone."""
    crown = crown_for(problem)
    # An alternative with no margins is never refuted, so the round runs to its end.
    root = RootBounder(crown, [np.zeros(0, np.intp)], rounds=1)
    step = root.start(problem.outer_box)
    while not isinstance(step, NeuronBounds):
        step = root.gather(Gathered([root.bound(chunk).value for chunk in step]))
    values = (stage.activation.interval(step.of(stage.span)) for stage in crown.stages[1:])
    return float(np.max([each.magnitude.max(initial=0) for each in values]))
