from dataclasses import replace
from pathlib import Path

import pytest

from starverify.analysis.batch.provenance import Provenance
from starverify.analysis.batch.stored_results import read_results, record_of
from starverify.errors import InputError
from starverify.formats.results.baselines import read_baseline
from starverify.formats.results.expectations import read_expectations
from starverify.formats.results.results_csv import HEADER, encode
from starverify.verification.result import Counterexample
from tests.report.rows import SAFE, TIMED_OUT, UNSAFE, row

# As the first release wrote it. Never write it again.
VERSION_1 = Path(__file__).parents[1] / "data" / "results" / "version_1.csv"


def test_version_1_is_still_read():
    stored = read_results(VERSION_1)
    assert [each.result for each in stored] == [
        replace(SAFE, warnings=("a, b",)),
        UNSAFE,
        TIMED_OUT,
    ]
    assert (stored[2].timeout, stored[2].provenance) == (
        60,
        Provenance("0.1.0", "a" * 64, "b" * 64),
    )

    names = [("=n.onnx", f"{index}.vnnlib") for index in range(4)]
    verdicts = ["SAFE", "UNSAFE", "UNKNOWN", "ERROR"]
    assert list(map(str, read_expectations(VERSION_1, names, Path()).listed.values())) == verdicts
    assert [record.entry.verdict for record in read_baseline(VERSION_1)] == verdicts


def test_the_counterexample_of_a_large_image_is_kept(tmp_path):
    result = replace(UNSAFE, counterexample=Counterexample((0.1 + 0.2,) * 10_000, (1.0,)))
    record = record_of(row(result), Provenance("1", None, None))
    (tmp_path / "out.csv").write_bytes(HEADER + encode([record]))
    assert read_results(tmp_path / "out.csv")[0].result == result


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("0.1.0,1\n", "9.0,2\n", "line 2: the format is 2"),
        (",UNSAFE,", ",SAFE,", "line 3: not a row as --output writes it"),
        (",SAFE,", ",", "line 2: .*18 cells for 19 columns"),
    ],
)
def test_refusals(tmp_path, old, new, message):
    (tmp_path / "out.csv").write_text(VERSION_1.read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        read_results(tmp_path / "out.csv")
