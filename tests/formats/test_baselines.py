import pytest

from benchmarks.attempts import Attempt, AttemptLog
from benchmarks.instances import Answer, Outcome
from starverify.errors import InputError
from starverify.formats.results.baselines import Entry, Record, read_baseline


@pytest.fixture
def read(tmp_path):
    def read_content(content):
        path = tmp_path / "peer.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_baseline(path)

    return read_content


@pytest.mark.parametrize(
    "content",
    [
        "network,property,verdict,seconds\nn.onnx,p.vnnlib,SAFE,1.5",
        "n.onnx, p.vnnlib, unsat, 1.5\n",
        "acasxu,n.onnx,p.vnnlib,holds,1.5",
        "acasxu,n.onnx,p.vnnlib,.25,unsat,1.5",
        "Time (s),Result,notes,ONNX file,vnnlib_path\n1.5 s,Verified,,n.onnx,p.vnnlib",
        "\ufeffMy runs;;;\r\n\r\nNet;Spec;Res.;VT\r\nn.onnx;p.vnnlib;safe;1,5;\r\n;;;\r\n",
        "model\tprop\tstatus\truntime\nn.onnx\tp.vnnlib\tUNSAT\t1.5\nmodel\tprop\tstatus\truntime",
    ],
)
def test_each_way_to_write_one_result(read, content):
    (record,) = read(content)
    assert (record.tool, record.network, record.property) == ("peer", "n.onnx", "p.vnnlib")
    assert record.entry == Entry("SAFE", None, 1.5)


@pytest.mark.parametrize(
    ("cells", "entry"),
    [
        ("sat,2", Entry("UNSAFE", None, 2)),
        ("violated,2", Entry("UNSAFE", None, 2)),
        ("unknown,NaN", Entry("UNKNOWN")),
        ("UNK,-", Entry("UNKNOWN")),
        ("run_instance_timeout,60", Entry("UNKNOWN", "timeout", 60)),
        ("timed out,60", Entry("UNKNOWN", "timeout", 60)),
        ("error_exit_code_1,0.1", Entry("ERROR")),
        ("prepare_instance_error_2,-1", Entry("ERROR")),
    ],
)
def test_the_words_of_other_tools(read, cells, entry):
    assert read(f"n,p,{cells}")[0].entry == entry


def test_the_file_that_the_benchmarks_write(tmp_path):
    with (tmp_path / "attempts.csv").open("w") as file:
        attempt = Attempt("peer", "acasxu", "n", "p", "unsat", Answer.SAT, Outcome.WRONG, 2.5)
        AttemptLog(file).add(attempt)
    assert read_baseline(tmp_path / "attempts.csv") == [
        Record(2, "peer", "acasxu/n", "acasxu/p", Entry("UNSAFE", None, 2.5))
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "expected a header"),
        ("network,property,verdict,time (ms)\nn,p,sat,1", "expected a header"),
        ("n,p,sfae,1\nm,p,safe,1", "expected a header"),
        ("network,property,verdict,seconds\n", "no results"),
        ("n,p,sat,1\n\nm,p,maybe,1", "line 3: 'maybe' is no verdict"),
        ("n,p,sat,1\nm,p", "line 2: '' is no verdict"),
        ("n,p,sat,1\nm,,sat,1", "line 2: the name"),
        ("n,p,sat,1\nm,p,sat,1,5", "line 2: 5 cells"),
        ('n,p,sat,"1,234"', "not '1,234'"),
        ("n,p,sat,inf", "not 'inf'"),
        ("n,p,sat,-1", "not '-1'"),
        ('{"network": "n"}', "line 1: not a line that --json prints"),
        ("n,p,sat,1".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)
