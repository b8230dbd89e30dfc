from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from starverify.bounds.cuts import cut_terms, limit_of
from starverify.graph.graph import Graph
from starverify.graph.network import Network
from starverify.graph.operators.piecewise_linear import RELU, SATLIN
from starverify.graph.operators.smooth import TANH
from starverify.verification.beta_crown.grouping import cuts_for
from starverify.verification.beta_crown.subdomains import LOWER, NEURON, UPPER, Batch, Relaxation
from starverify.verification.beta_crown.tree import Tree
from tests.bounds.test_crown import arguments, bounded
from tests.convolutional_networks import lowest_point, residual_network


def barely_unsafe(activation, radius):
    """The root of a tree, and all the neurons' arguments at an input whose margin is -0.001."""
    network = residual_network(np.random.default_rng(0), activation, side=8)
    point = lowest_point(network, radius)
    *nodes, last = network.graph.nodes
    shifted = replace(last.operator, bias=last.operator.bias - network.evaluate(point) - 0.001)
    network = Network(Graph((*nodes, replace(last, operator=shifted))))
    crown, bounds = bounded(network, *np.outer([-radius, radius], np.ones(len(point))), steps=5)
    relaxation = Relaxation(crown, bounds, crown.outputs)
    return relaxation, relaxation.whole(crown.outputs[:1], 1.0), arguments(crown, point[None])[0]


@pytest.mark.parametrize(
    ("activation", "radius"), [(RELU, 0.05), (RELU, 0.2), (SATLIN, 0.05), (TANH, 0.05)]
)
def test_no_split_cut_or_tightening_loses_an_unsafe_input(activation, radius):
    relaxation, subdomain, values = barely_unsafe(activation, radius)
    tree, is_tightened = Tree(relaxation), False

    def holds_it(child):
        own = values[relaxation.rows[child.splits[:, NEURON].astype(int)]]
        return ((child.splits[:, LOWER] <= own) & (own <= child.splits[:, UPPER])).all()

    for _ in range(15):
        children, given_up = tree.expand([subdomain])
        if given_up:
            break
        is_tightened |= len(children) == 1 and len(children[0].splits) > len(subdomain.splits)
        subdomain = next(filter(holds_it, children))
        assert subdomain.bound <= -0.001
    assert is_tightened or subdomain.cuts


def test_cuts_raise_the_bound():
    relaxation, whole, _ = barely_unsafe(RELU, 0.2)
    batch = Batch.of(relaxation, [whole])
    [before] = batch.bound(20, 0.3, 0.3)
    whole = whole._replace(alphas=batch.alphas()[0])
    cuts = cuts_for(relaxation, batch.unsplit_coefficients(0))
    [after] = Batch.of(relaxation, [whole._replace(cuts=cuts)]).bound(0, 0, 0)
    assert before * 0.97 < after < -0.001


@pytest.mark.parametrize(("stage", "sharpness"), [(2, 0.999), (3, 0.4)])
def test_a_cuts_limit_holds_and_is_reached_where_the_arguments_are_linear(stage, sharpness):
    relaxation, *_ = barely_unsafe(RELU, 0.2)
    crown, weights = relaxation.crown, np.array([1, 2, 0.5, 1.5])
    rows = np.intersect1d(relaxation.rows, crown.stages[stage].rows)[:4]
    limit, slopes = limit_of(crown, relaxation.bounds, rows, weights), crown.lines["slope"][rows]
    # Each corner drives one pattern of active neurons as far as its gradient at the center can.
    size = crown.stages[0].span.stop
    jacobian = arguments(crown, 1e-6 * np.eye(size)) - arguments(crown, np.zeros((1, size)))
    factors = weights * (np.array(list(product((0, 1), repeat=4))) - slopes)
    z = arguments(crown, 0.2 * np.sign(factors @ jacobian[:, rows].T))[:, rows]
    assert sharpness * limit < ((np.maximum(z, 0) - slopes * z) @ weights).max() <= limit


def test_a_cut_counts_only_in_the_lanes_that_have_it():
    relaxation, whole, _ = barely_unsafe(RELU, 0.2)
    batch = Batch.of(relaxation, [whole])
    batch.bound(5, 0.3, 0.3)
    coefficients = batch.unsplit_coefficients(0)
    cuts = cuts_for(relaxation, coefficients)
    terms, limits = cut_terms([None, cuts], np.float32([coefficients] * 2).T)
    assert (limits[0], terms[:, :, 0].any()) == (0, False)
    assert limits[1] == pytest.approx(cuts.limits.sum())
