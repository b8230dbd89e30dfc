"""Small ONNX graphs for the tests."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

from starverify.formats.onnx import read_onnx


class Graph:
    """A graph with the input "x". Its output is that of the node added last."""

    def __init__(self, folder, shape, opset=17, dtype=np.float32):
        self.path = folder / "network.onnx"
        self.shape, self.opset, self.dtype = shape, opset, np.dtype(dtype)
        self.nodes, self.initializers = [], []
        self.random = np.random.default_rng(0)

    def weights(self, *shape):
        return self.random.normal(size=shape).astype(self.dtype)

    def add(self, operator, *inputs, **attributes):
        """An input is a tensor's name, or a value that becomes an initializer."""
        names = [value if isinstance(value, str) else self._store(value) for value in inputs]
        output = f"t{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def add_many(self, count, operator, *inputs, **attributes):
        first = self.add(operator, *inputs, **attributes)
        self.nodes[-1].output.extend(f"{first}_{index}" for index in range(1, count))
        return list(self.nodes[-1].output)

    def model(self):
        element = helper.np_dtype_to_tensor_dtype(self.dtype)
        graph = helper.make_graph(
            self.nodes,
            "test",
            [helper.make_tensor_value_info("x", element, self.shape)],
            [helper.make_tensor_value_info(self.nodes[-1].output[0], element, None)],
            self.initializers,
        )
        opsets = [helper.make_opsetid("ai.onnx.ml", 1), helper.make_opsetid("", self.opset)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=8)

    def read(self, model=None):
        onnx.save(model or self.model(), self.path)
        return read_onnx(self.path)

    def check(self, model=None):
        """Read the graph, and compare the network with a session of the test's own."""
        network = self.read(model)
        import onnxruntime  # after the reader has turned its telemetry off

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 3
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        session = onnxruntime.InferenceSession(self.path, options)
        for _ in range(4):
            point = self.weights(*(n if isinstance(n, int) else 1 for n in self.shape))
            expected = session.run(None, {"x": point})[0].ravel()
            found = network.evaluate(point.ravel().astype(np.float64))
            assert found.shape == expected.shape
            np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-4)
        return network

    def check_with_shape(self, tensor):
        """Flat values hide a wrong shape, so add a number that is computed from the shape."""
        lengths = self.add("Concat", self.add("Shape", tensor), [7] * 6, axis=0)
        element = helper.np_dtype_to_tensor_dtype(self.dtype)
        lengths = self.add("Cast", self.add("Gather", lengths, np.arange(6)), to=element)
        self.add("Add", tensor, self.add("MatMul", lengths, self.weights(6)))
        return self.check()

    def _store(self, value):
        array = np.asarray(value)
        if array.dtype.kind == "f":
            array = array.astype(self.dtype)
        self.initializers.append(numpy_helper.from_array(array, f"c{len(self.initializers)}"))
        return self.initializers[-1].name
