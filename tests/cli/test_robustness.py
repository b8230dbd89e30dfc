import json
from pathlib import Path

import numpy as np
import pytest

from tests.cli.images import save_brighter_of_two

NETWORKS = Path(__file__).parents[2] / "networks"
IMAGES = np.uint8([[255, 0], [0, 255], [252, 10], [130, 120], [20, 250]])


@pytest.fixture
def robustness(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_brighter_of_two("[b]net.onnx")
    np.savez("set.npz", images=IMAGES, labels=[0, 0, 0, 0, 1])
    np.save("bare.npy", IMAGES)
    return lambda line: cli(f"robustness [b]net.onnx {line} -j 1")


def records(run):
    return [json.loads(line) for line in run.stdout.splitlines()]


def test_linf_certifies_the_images_whose_gap_is_wide_enough(robustness):
    run = robustness("set.npz --attack linf --delta 0.01 --delta 0.46 -m exact -m approx --json")
    assert [
        (cell["delta"], cell["method"], cell["safe"], cell["unsafe"], cell["certified_share"])
        for cell in records(run)
    ] == [
        (0.01, "exact", [0, 2, 3, 4], [], 1),
        (0.01, "approx", [0, 2, 3, 4], [], 1),
        (0.46, "exact", [0, 2], [3, 4], 0.5),
        (0.46, "approx", [0, 2], [], 0.5),
    ]
    fourth, fifth = (found["input"] for found in records(run)[2]["counterexamples"])
    assert 130 / 255 - 0.46 <= fourth[0] <= fourth[1] <= 120 / 255 + 0.46
    assert 250 / 255 - 0.46 <= fifth[1] <= fifth[0] <= 20 / 255 + 0.46


def test_images_are_skipped_until_there_are_enough(robustness):
    line = "--attack brightening --threshold 250 --delta 0.1 -m approx --count 3 --json"
    (cell,) = records(robustness(f"set.npz {line}"))
    assert (cell["unknown"], cell["misclassified"], cell["untouched"]) == ([0, 2, 4], [1], [3])
    (unlabelled,) = records(robustness(f"bare.npy {line}"))
    assert (unlabelled["unknown"], unlabelled["misclassified"]) == ([0, 1, 2], [])


def test_the_table_has_a_row_for_each_threshold_and_columns_for_each_delta(robustness):
    run = robustness(
        "set.npz --attack brightening --threshold 255 --threshold 125 --delta 0.1 --delta 2"
        " --output-range -1 1.5 -m exact -m zonotope"
    )
    lines = [" ".join(line.split()) for line in run.stdout.splitlines() if line.strip("- ")]
    assert lines[:6] == [
        "[b]net.onnx, brightening attack",
        "Certified (%)",
        "delta = 0.1 delta = 2",
        "exact zonotope exact zonotope",
        "d = 255 100.00 100.00 0.00 0.00",
        "d = 125 100.00 100.00 20.00 20.00",
    ]
    assert lines[6] == "Falsified (%)"
    assert lines[10] == "d = 125 0.00 0.00 80.00 0.00"
    assert lines[-2:] == [
        "d = 255: 2 of 5 images, skipping 3 with no pixel to attack",
        "d = 125: 5 of 5 images",
    ]


def test_images_that_run_out_of_time_are_not_certified(robustness):
    run = robustness("set.npz --attack linf --delta 0.01 -m approx --timeout 1e-9 --json")
    assert (records(run)[0]["safe"], records(run)[0]["unfinished"]) == ([], [0, 2, 3, 4])


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("brightening --threshold 256", "no pixel reaches --threshold 256; the brightest is 255"),
        ("linf --output-range 5 6", "gets none of the images to attack right; for image 0"),
        ("l2 -m auto", "the l2 attack has one method, abstract-domain"),
        ("linf --delta 2/0", "'2/0' is not a decimal number"),
        ("linf --min-accuracy 101", "not between 0 and 100"),
        ("linf --output-range -9 9 --min-accuracy 5", "needs images with labels"),
        ("linf --threshold 250", "only with --attack brightening"),
        ("linf --labels bare.npy", "10 labels for 5 images"),
        ("linf --delta 0,01", "'0,01' is not a decimal number"),
    ],
)
def test_bad_input_is_refused_with_its_cause(robustness, line, cause):
    run = robustness(f"set.npz --attack {line}")
    assert cause in run.stderr
    assert (run.exit_code, run.stdout) == (2, "")


def test_mostly_wrong_labels_get_a_warning(robustness):
    np.save("labels.npy", [0, 0, 1, 1, 0])
    run = robustness("bare.npy --labels labels.npy --attack linf -m zonotope")
    assert "gets most of the images wrong" in run.stderr
    assert "1 of 5 images, skipping 4 misclassified" in run.stdout


@pytest.mark.parametrize("name", ["leaky_relu", "satlin", "satlins"])
def test_the_star_certifies_each_image_that_the_others_do(cli, shared_data, name):
    line = "robustness --attack brightening --threshold 234 --delta 0.1 --count 15 --lp-bounds"
    files = NETWORKS / f"mnist_{name}.onnx", shared_data / "mnist" / "test10k.npz"
    star, domain, zonotope = (set(cell["safe"]) for cell in records(cli(f"{line} --json", *files)))
    assert star >= domain | zonotope
    assert 0 < len(zonotope) <= len(star) < 15


def test_with_labels_the_accuracy_leads_and_can_fail_the_command(robustness):
    line = "set.npz --attack linf --delta 3/255 --delta 6/255 -m zonotope --min-accuracy"
    passed, failed = robustness(f"{line} 60"), robustness(f"{line} 60.1%")
    lines = [" ".join(line.split()) for line in passed.stdout.splitlines() if line]
    assert lines[1:6] == [
        "Clean accuracy 80.00%: 4 of 5 images",
        "Certified accuracy (%)",
        "zonotope",
        "delta = 3/255 80.00",
        "delta = 6/255 60.00",
    ]
    assert (lines[6], lines[9]) == ("Attacked accuracy (%)", "delta = 6/255 60.00")
    assert (lines[10], lines[13]) == ("Certified (%)", "delta = 6/255 75.00")
    assert (passed.exit_code, failed.exit_code) == (0, 1)
    assert failed.stderr == "delta = 6/255: the certified accuracy of 60.00% is below 60.1%\n"


def test_a_ball_is_smaller_than_its_box(robustness):
    # The fourth image's gap of 10 levels closes at 5 in linf, at 7.07 in l2 and at 10 in l1.
    for attack, below, above in [("l2", 7, 7.1), ("l1", 9.9, 10.1)]:
        line = f"set.npz --attack {attack} --delta {below}/255 --delta {above}/255 --json"
        inside, outside = records(robustness(line))
        assert (inside["safe"], outside["unsafe"], outside["attack"]) == ([0, 2, 3, 4], [3], attack)
        assert outside["accuracy"] == {"images": 5, "clean": 0.8, "certified": 0.6, "attacked": 0.6}


def test_a_ball_covers_the_rounding_of_a_run(robustness):
    line = "set.npz --attack l1 --delta 9.99999/255 --no-falsify --json --arithmetic"
    real, rounded = (records(robustness(f"{line} {each}"))[0] for each in ("real", "float"))
    assert (real["unknown"], rounded["unknown"]) == ([], [3])
