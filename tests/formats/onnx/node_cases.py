"""Read ONNX's own node tests: `python -m tests.formats.onnx.node_cases [OPERATOR ...]`.

Each output of a case is read in up to three ways: with none of the float inputs as the network's,
with the first, and with all. It must have the expected values or be refused. The comparison with a
runtime on loading is left out, so that it hides no fault of a reader.
"""

import sys
import warnings
from collections import Counter

import numpy as np
from onnx import ModelProto, TensorProto, helper, numpy_helper

from starverify.errors import InputError
from starverify.formats.onnx.graph import FLOAT_TYPES, Graph
from starverify.formats.onnx.interpreter import Interpreter
from starverify.formats.onnx.operators import OPERATORS
from starverify.graph.limits import ModelError
from starverify.graph.passes.merge import simplify

# onnxruntime gives other outputs than this case expects, and the reader follows onnxruntime.
_DISPUTED = "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"


def outcomes(case):
    arrays, expected = case.data_sets[0]
    if not all(isinstance(each, np.ndarray | np.generic) for each in (*arrays, *expected)):
        yield "refused: it has a sequence or a rare type"
        return
    floats = [k for k, a in enumerate(arrays) if a.dtype in FLOAT_TYPES.values() and a.size]
    for given in dict.fromkeys([(), tuple(floats[:1]), tuple(floats)]):
        point = np.concatenate([arrays[k] for k in given] or [[0]], axis=None, dtype=np.float64)
        for output, values in zip(case.model.graph.output, expected, strict=True):
            try:
                yield outcome(_with_inputs(case, given), output.name, point, values)
            except (ModelError, InputError) as error:
                yield f"refused: {error}"


def _with_inputs(case, given):
    """The other inputs are constants."""
    model = ModelProto.FromString(case.model.SerializeToString())
    for k, (value, array) in enumerate(zip(model.graph.input, case.data_sets[0][0], strict=True)):
        if k not in given:
            model.graph.initializer.append(numpy_helper.from_array(np.asarray(array), value.name))
    if not given:
        model.graph.input.append(helper.make_tensor_value_info("unused", TensorProto.FLOAT, [1]))
    return model


def outcome(model, name, point, expected):
    interpreter = Interpreter(Graph(model, None, [name]))
    if fault := next(interpreter.run({}), None):
        return f"refused: {fault}"
    output = interpreter.result(name)
    if isinstance(output, np.ndarray):
        found = [output.ravel()]
    elif not np.isfinite(point).all():
        return "refused: no region holds this input"
    else:
        graph = interpreter.builder.finish(output)
        found = [each.evaluate(point) for each in (graph, simplify(graph))]
        if not np.isfinite(found).all():
            return "undefined: never SAFE there"
    if expected.dtype.kind == "f":
        spare = 1e-2 if expected.dtype == np.float16 else 1e-4
        is_equal = all(np.allclose(each, expected.ravel(), 1e-3, spare, True) for each in found)
    else:
        is_equal = all(np.array_equal(each, expected.ravel()) for each in found)
    return "right" if output.shape == expected.shape and is_equal else "WRONG"


def main(operators):
    from onnx.backend.test.case.node import collect_testcases

    warnings.simplefilter("ignore")
    tally, shown_right = Counter(), set()
    for case in collect_testcases():
        used = {node.op_type for node in case.model.graph.node}
        if used <= OPERATORS.keys() and (not operators or used <= set(operators)):
            tally["cases"] += 1
            for found in outcomes(case):
                kind = "disputed" if (found, case.name) == ("WRONG", _DISPUTED) else found
                tally[kind.partition(":")[0]] += 1
                shown_right |= used if kind == "right" else set()
                if kind == "WRONG" or (operators and kind != "right"):
                    print(case.name, found)
    print(dict(tally))
    print("No reading is right for:", *sorted(set(operators or OPERATORS) - shown_right))
    return bool(tally["WRONG"])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
