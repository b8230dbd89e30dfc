import pytest
from hypothesis import given
from hypothesis import strategies as st

from starverify.report.tables.network_ids import network_ids


@pytest.mark.parametrize(
    ("paths", "ids"),
    [
        (["a/NET_v2_1_2_batch_20.onnx", "b/NET_v2_5_9_batch_20.onnx"], ["1_2", "5_9"]),
        (["net-10.onnx", "net-11.onnx"], ["10", "11"]),
        (["eps_0.1.onnx", "eps_0.2.onnx"], ["0.1", "0.2"]),
        (["net.onnx", "net_big.onnx"], ["net", "net_big"]),
        (["runs/old/net.onnx", "runs/new/net.onnx"], ["old", "new"]),
        (["models/only_one.onnx"], ["only_one"]),
    ],
)
def test_common_words_are_dropped(paths, ids):
    assert network_ids(paths) == ids


@given(st.lists(st.from_regex(r"[a1_./]{0,5}[a1]", fullmatch=True), min_size=1, unique=True))
def test_ids_are_distinct_and_never_empty(paths):
    ids = network_ids(paths)
    assert len(set(ids)) == len(paths)
    assert all(ids)
