import pytest

from starverify.errors import InputError
from starverify.report.tables.baseline import load_baseline


@pytest.fixture
def times(tmp_path):
    """For each tool, the time that each network gets."""

    def load(rows, networks, properties=("p.vnnlib",), tools=(), header="network,property"):
        path = tmp_path / "peer.csv"
        path.write_text("\n".join([f"{header},seconds,verdict", *(f"{r},sat" for r in rows)]))
        return {
            tool: {network: entry.seconds for (network, _), entry in entries.items()}
            for tool, entries in load_baseline(path, networks, properties, tools).items()
        }

    return load


@pytest.mark.parametrize(
    "name", ["nets/n_1.onnx", "/far/away/n_1.onnx.gz", r"C:\runs\n_1.nnet", "n_1", "1"]
)
def test_a_network_is_found_under_another_name(times, name):
    rows = [f"{name},./specs/p,5", "n_11.onnx,p,6", "n_2.onnx,q,7"]
    assert times(rows, ["nets/n_1.onnx", "nets/n_2.onnx"]) == {"peer": {"nets/n_1.onnx": 5}}


def test_folders_tell_equal_names_apart(times):
    assert times(["x/a/n,p,1"], ["a/n", "b/n"]) == {"peer": {"a/n": 1}}
    assert times(["x/a/n,p,1", "x/b/n,p,2"], ["b/n"]) == {"peer": {"b/n": 2}}


def test_tools_come_in_the_order_of_the_file_unless_they_are_named(times):
    rows, header = ["a,n,p,1", "b,n,p,2", "c,other,p,3"], "tool,network,property"
    assert list(times(rows, ["n"], header=header)) == ["a", "b"]
    assert list(times(rows, ["n"], tools=["b", "a"], header=header)) == ["b", "a"]
    with pytest.raises(InputError, match="no results of 'd', only of a, b, c"):
        times(rows, ["n"], tools=["d"], header=header)
    with pytest.raises(InputError, match="no row is about"):
        times(rows, ["n"], tools=["a", "c"], header=header)


def test_a_file_with_no_properties_serves_for_one(times):
    assert times(["n,1"], ["n"], header="network") == {"peer": {"n": 1}}
    with pytest.raises(InputError, match="give only one property"):
        times(["n,1"], ["n"], ["p", "q"], header="network")


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (["n,p,1"], "line 2: the row fits both a/n and b/n"),
        (["a/n,p,1", "a/n,p,1", "a/n,p,2"], "line 4: line 2 has another result"),
        (["m,p,1"], "no row is about .* m with p"),
    ],
)
def test_nothing_is_guessed(times, rows, message):
    with pytest.raises(InputError, match=message):
        times(rows, ["a/n", "b/n"])
