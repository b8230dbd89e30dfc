"""Read ONNX's own node tests: `python -m tests.formats.onnx.node_cases [OPERATOR ...]`.

Each case is read with only its first input as the network's, and with all its float inputs. It must
give the expected outputs or be refused. The comparison with a runtime on loading is left out, so
that it hides no fault of a reader.
"""

import sys
import warnings
from collections import Counter

import numpy as np
from onnx import ModelProto, numpy_helper

from starverify.formats.onnx.graph import Graph
from starverify.formats.onnx.interpreter import Interpreter
from starverify.formats.onnx.operators import OPERATORS
from starverify.graph.limits import ModelError
from starverify.graph.passes.merge import simplify

# onnxruntime gives other outputs than this case expects, and the reader follows onnxruntime.
_DISPUTED = "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"


def outcome(case, is_all_given):
    model = ModelProto.FromString(case.model.SerializeToString())
    arrays, expected = case.data_sets[0]
    if not all(isinstance(each, np.ndarray | np.generic) for each in (*arrays, *expected)):
        return "refused: it has a sequence or a rare type"
    floats = [k for k, each in enumerate(arrays) if each.dtype in (np.float32, np.float64)]
    given = floats if is_all_given else floats[:1]
    for k, (value, array) in enumerate(zip(model.graph.input, arrays, strict=True)):
        if k not in given:
            model.graph.initializer.append(numpy_helper.from_array(np.asarray(array), value.name))
    name = model.graph.output[0].name
    try:
        interpreter = Interpreter(Graph(model, None, [name]))
        if fault := next(interpreter.run({}), None):
            return f"refused: {fault}"
        output = interpreter.result(name)
        graph = interpreter.builder.finish(output)
    except ModelError as error:
        return f"refused: {error}"
    point = np.concatenate([arrays[k] for k in given], axis=None, dtype=np.float64)
    if not np.isfinite(point).all() or point.size != graph.input_size:
        return "refused: no region holds this input"
    if not np.isfinite(simplify(graph).evaluate(point)).all():
        return "undefined: never SAFE there"
    is_right = output.shape == expected[0].shape and all(
        np.allclose(each.evaluate(point), expected[0].ravel(), 1e-3, 1e-4, equal_nan=True)
        for each in (graph, simplify(graph))
    )
    return "right" if is_right else "disputed" if case.name == _DISPUTED else "WRONG"


def main(operators):
    from onnx.backend.test.case.node import collect_testcases

    warnings.simplefilter("ignore")
    tally = Counter()
    for case in collect_testcases():
        used = {node.op_type for node in case.model.graph.node}
        if used <= OPERATORS.keys() and (not operators or used <= set(operators)):
            for is_all_given in (False, True):
                found = outcome(case, is_all_given)
                tally[found.partition(":")[0]] += 1
                if found == "WRONG" or (operators and found != "right"):
                    print(case.name, found)
    print(dict(tally))
    return bool(tally["WRONG"])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
