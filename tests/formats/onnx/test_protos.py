"""The protobuf classes are those of `onnx`, whenever that is imported."""

import os
import subprocess
import sys

import pytest

READ_THEN_IMPORT = """
import pickle, sys
from starverify.formats.onnx import protos, read_onnx
from_file = read_onnx(sys.argv[1])
import onnx.onnx_ml_pb2
assert all(getattr(protos, name) is getattr(onnx.onnx_ml_pb2, name) for name in protos.__all__)
model = pickle.loads(pickle.dumps(onnx.load(sys.argv[1])))
onnx.checker.check_model(model)
assert read_onnx(model).runtime == from_file.runtime
"""


@pytest.mark.parametrize(
    ("before", "backend"), [("", "upb"), ("import onnx", "upb"), ("", "python")]
)
def test_a_program_can_import_onnx_and_pass_its_model(edge, before, backend):
    command = [sys.executable, "-c", before + READ_THEN_IMPORT, edge / "pair.onnx"]
    environment = os.environ | {"PROTOCOL_BUFFERS_PYTHON_IMPLEMENTATION": backend}
    subprocess.run(command, env=environment, check=True, timeout=60)
