"""Indexing and resizing against onnxruntime."""

import numpy as np
import pytest

from starverify.errors import InputError

ML = {"domain": "ai.onnx.ml"}
FLOOR = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
NONE = np.zeros(0)


@pytest.mark.parametrize(
    ("operator", "indices", "attributes"),
    [
        ("GatherElements", [[[1, 0], [-1, 0]]], {}),
        ("GatherElements", [[[3, 0, 3, 1, -2]], [[0, 1, 2, 2, 2]]], {"axis": -1}),
        ("GatherND", [1, 2, 3], {}),
        ("GatherND", [[1], [-2], [1]], {}),
        ("GatherND", [[[1, 2]], [[0, -1]]], {}),
        ("GatherND", [[[2], [0]], [[1], [1]]], {"batch_dims": 1}),
        ("ArrayFeatureExtractor", [3, 0], ML),
        ("ArrayFeatureExtractor", [[3, 0], [1, 1]], ML),
    ],
)
def test_gathering(new_graph, operator, indices, attributes):
    graph = new_graph((2, 3, 4))
    graph.check_with_shape(graph.add(operator, "x", indices, **attributes))


@pytest.mark.parametrize(
    ("operator", "indices", "attributes", "shape"),
    [
        ("ScatterElements", [[1, 0]], {}, (1, 2)),
        ("ScatterElements", [[2, 0], [-1, 1]], {"axis": 1, "reduction": "none"}, (2, 2)),
        ("ScatterND", [[-1]], {}, (1, 3)),
        ("ScatterND", [[[1, 2], [0, 0]]], {}, (1, 2)),
    ],
)
@pytest.mark.parametrize("target", ["x", np.ones((2, 3))], ids=["computed", "constant"])
def test_scattering(new_graph, operator, indices, attributes, shape, target):
    graph = new_graph((2, 3))
    updates = graph.add("Mul", graph.add("ReduceSum", "x"), graph.weights(*shape))
    graph.check_with_shape(graph.add(operator, target, indices, updates, **attributes))


@pytest.mark.parametrize(
    ("operator", "opset", "inputs", "attributes"),
    [
        ("Upsample", 7, [], {"scales": [1.0, 1.0, 2.0, 3.0]}),
        ("Upsample", 9, [[1.0, 1, 2, 3]], {}),
        ("Resize", 10, [[1.0, 1, 3, 1]], {"mode": "nearest"}),
        ("Resize", 11, [NONE, [1.0, 1, 3, 2]], FLOOR | {"cubic_coeff_a": -0.75}),
        ("Resize", 11, [NONE, NONE, [1, 8, 6, 8]], {}),
        ("Resize", 18, ["", "", [12, 4]], {"axes": [3, 2], "nearest_mode": "round_prefer_ceil"}),
        *(
            ("Resize", opset, [NONE, [1.0, 1, 3, 4]], more | {"coordinate_transformation_mode": m})
            for opset, m, more in [
                (13, "pytorch_half_pixel", {}),
                (19, "half_pixel_symmetric", {}),
                (11, "tf_half_pixel_for_nn", FLOOR),
            ]
        ),
        ("DepthToSpace", 7, [], {"blocksize": 2}),
        ("DepthToSpace", 13, [], {"blocksize": 2, "mode": "CRD"}),
        ("SpaceToDepth", 13, [], {"blocksize": 2}),
    ],
)
def test_resizing(new_graph, operator, opset, inputs, attributes):
    graph = new_graph((1, 8, 2, 4), opset=opset)
    graph.check_with_shape(graph.add(operator, "x", *inputs, **attributes))


def test_imputing_what_is_missing_changes_no_number(new_graph):
    graph = new_graph((1, 3))
    graph.add("Imputer", "x", **ML, imputed_value_floats=[7.0], replaced_value_float=np.nan)
    graph.check()


@pytest.mark.parametrize("attributes", [{}, {"keepdims": 0}, {"noop_with_empty_axes": 1}])
@pytest.mark.parametrize("axes", [[], [[-1]]])
def test_norms(new_graph, axes, attributes):
    graph = new_graph((3, 3), opset=18)
    scale = graph.add("ReduceL2", graph.weights(3, 3), *axes, **attributes)
    graph.check_with_shape(graph.add("Mul", graph.add("ReduceL1", "x", *axes, **attributes), scale))


@pytest.mark.parametrize(
    ("operator", "inputs", "attributes", "cause"),
    [
        ("GatherElements", [[0]], {}, r"indices of shape \[1\] do not fit \[2, 2\]"),
        ("GatherND", [[0, 0, 0]], {}, "do not fit"),
        ("GatherND", [[2]], {}, "out of bounds"),
        ("ScatterND", [[[1], [-1]], "x"], {}, "writes twice to one element"),
        ("ScatterND", [[[1]], "x"], {}, r"must have the shape \[1, 2\]"),
        ("ScatterND", [[[1], [0]], "x"], {"reduction": "mul"}, "not 'mul'"),
        ("Resize", ["", [1.0, 1.5]], {}, "by a whole factor"),
        ("Resize", ["", [1.0, 2.0**30]], {}, "the limit is"),
        ("Resize", ["", [1.0, 2.0]], {"mode": "cubic"}, "not 'cubic'"),
        ("Resize", ["", [1.0, 2.0]], {"nearest_mode": "floor"}, "'half_pixel' with 'floor'"),
        ("DepthToSpace", [], {"blocksize": 2}, "do not fit"),
        ("Imputer", [], ML | {"imputed_value_floats": [7.0]}, "it replaces a number"),
    ],
)
def test_refusals(new_graph, operator, inputs, attributes, cause):
    graph = new_graph((2, 2))
    graph.add(operator, "x", *inputs, **attributes)
    with pytest.raises(InputError, match=cause):
        graph.read()
