from functools import partial

import pytest

from starverify.graph.operators import maps
from tests.formats.onnx.graphs import Graph


@pytest.fixture
def new_graph(tmp_path):
    return partial(Graph, tmp_path)


@pytest.fixture(params=["dense", "sparse", "mixed"])
def every_storage(request, monkeypatch):
    """Send small matrices down the paths that large ones take."""
    if request.param != "dense":
        monkeypatch.setattr(maps, "_SMALL", 0)
        monkeypatch.setattr(maps, "_SPARSE_DENSITY", 1.0 if request.param == "sparse" else 0.5)
