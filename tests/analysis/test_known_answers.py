import csv

import pytest

from starverify.analysis.batch.tasks import Task, verify_all
from starverify.errors import InputError
from starverify.formats.queries import QueryReader
from starverify.methods.approximate import ApproximateStar
from starverify.options import Method, Options
from starverify.verification.result import Verdict
from starverify.verification.single import Verification

WORDS = {Verdict.SAFE: "unsat", Verdict.UNSAFE: "sat", Verdict.UNKNOWN: "unknown"}
VACUOUS_TOO = Options(allow_vacuous=True)


def read_rows(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def answers(folder, method):
    """Each instance's name, our answer, and the answers that are right."""
    rows = read_rows(folder / "expected.csv")
    tasks = [
        Task(row["onnx"], row["vnnlib"], method, 60, folder, options=VACUOUS_TOO) for row in rows
    ]
    for row, ours in zip(rows, verify_all(tasks), strict=True):
        word = "error" if isinstance(ours.outcome, InputError) else WORDS[ours.outcome.verdict]
        yield (row["onnx"], row["vnnlib"]), word, row["verdict"].split("|")


@pytest.mark.parametrize("method", [Method.EXACT, Method.AUTO])
def test_edge_cases_with_the_complete_methods(edge, method):
    assert [name for name, word, right in answers(edge, method) if word not in right] == []


def test_networks_as_exporters_write_them(shared_data):
    given = answers(shared_data / "exports", Method.AUTO)
    assert [name for name, word, right in given if word not in right] == []


@pytest.mark.parametrize("method", [method for method in Method if not method.is_complete])
def test_edge_cases_with_the_approximate_methods(edge, method):
    given = list(answers(edge, method))
    assert [name for name, word, right in given if word not in [*right, "unknown"]] == []
    assert {word for _, word, _ in given} == {"unsat", "unknown", "error"}


@pytest.mark.parametrize(
    "benchmark",
    [
        "acasxu",
        *(f"vnncomp/{name}" for name in ("cersyve", "dist_shift", "linearizenn", "metaroom")),
    ],
)
def test_auto_settles_these_benchmarks(shared_data, benchmark):
    given = answers(shared_data / benchmark, Method.AUTO)
    assert [name for name, word, right in given if word not in right] == []


def tables_1_and_2(shared_data, method):
    """The paper's rows, and our result for each."""
    rows = read_rows(shared_data / "paper" / "tables_1_2.csv")
    tasks = [
        Task(
            f"onnx/ACASXU_run2a_{row['network']}_batch_2000.onnx",
            f"vnnlib/{row['property']}.vnnlib",
            method,
            folder=shared_data / "acasxu",
        )
        for row in rows
    ]
    return rows, [row.outcome for row in verify_all(tasks, whole_sets=True)]


@pytest.mark.parametrize("method", [Method.EXACT, Method.APPROX, Method.ZONOTOPE])
def test_tables_1_and_2_of_the_paper(shared_data, method):
    rows, results = tables_1_and_2(shared_data, method)

    assert [result.verdict for result in results] == [row[method] for row in rows]
    stars = [int(row["exact_stars"]) if method is Method.EXACT else 1 for row in rows]
    assert [result.stars for result in results] == pytest.approx(stars, abs=3, rel=1e-3)


def test_the_shortcuts_of_the_approximate_star_keep_tables_1_and_2(shared_data):
    def eager(problem, **_):
        return ApproximateStar(problem, verdict_only=True, costly_lp=1)

    reader, folder = QueryReader(), shared_data / "acasxu"
    for row in read_rows(shared_data / "paper" / "tables_1_2.csv"):
        network = folder / f"onnx/ACASXU_run2a_{row['network']}_batch_2000.onnx"
        query = reader.read(network, folder / f"vnnlib/{row['property']}.vnnlib")
        assert Verification(*query, Method.APPROX, dispatch=eager).run().verdict == row["approx"]


def test_the_abstract_domain_proves_what_deep_poly_does_and_no_more_than_the_star(shared_data):
    for row, result in zip(*tables_1_and_2(shared_data, Method.ABSTRACT_DOMAIN), strict=True):
        assert result.verdict in (row["abstract_domain"], row["approx"])
