"""The checker accepts no proof of something false, and survives any file."""

import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import starverify
from starverify.verification.proofs import input_splits
from starverify.verification.proofs.steps import encode
from starverify_checker import tree
from starverify_checker.check import check_answer
from starverify_checker.errors import BadInputError, InvalidProofError
from starverify_checker.proof_file import LARGEST_BLOCK, Close, Narrow, Split
from starverify_checker.question import Question
from tests.proofs.forgeries import forgeries
from tests.proofs.instances import KINDS, Content, Instance, block, searched_proof


@pytest.fixture(scope="module")
def proved(tmp_path_factory):
    instance = Instance(tmp_path_factory.mktemp("proved"), "few inputs")
    instance.prove()
    return (
        instance,
        Question.read(instance.network, instance.property),
        Content.read(instance.proof),
    )


def reason_for(proved, content):
    instance, question, _ = proved
    instance.proof.write_bytes(content if isinstance(content, bytes) else content.to_bytes())
    with pytest.raises(InvalidProofError) as caught:
        check_answer(question, instance.proof)
    return str(caught.value)


@pytest.mark.parametrize("seed", range(len(KINDS)))
def test_no_forgery_is_accepted(seed, tmp_path):
    outcomes = list(forgeries([seed], tmp_path, rounds=2))
    assert len(outcomes) > 30
    assert [kind for kind, is_accepted in outcomes if is_accepted] == []


def test_the_forgeries_catch_a_checker_that_does_not_look_at_the_leaves(tmp_path, monkeypatch):
    monkeypatch.setattr(
        tree.Subdomains, "are_empty", lambda self: np.ones(self.state.shape[1], bool)
    )
    assert ("only the hashes", True) in forgeries([0], tmp_path, rounds=1)


def test_a_proof_from_a_sabotaged_kernel_is_rejected(tmp_path, monkeypatch):
    instance = Instance(tmp_path, "few inputs")
    instance.set_threshold(instance.reached + 1e-3)
    assert searched_proof(instance.network, instance.property) is None
    honest = input_splits.layers_of

    def with_margins_too_high(region):
        network, flag = honest(region)
        *hidden, last = network.layers
        return replace(network, layers=(*hidden, replace(last, bias=last.bias + 0.05))), flag

    monkeypatch.setattr(input_splits, "layers_of", with_margins_too_high)
    instance.proof.write_bytes(searched_proof(instance.network, instance.property))
    assert instance.check().reason == "a leaf is not shown to be empty"


@pytest.mark.parametrize(
    "name",
    ["absorbed", "absorbed_in_hidden_layer", "batchnorm_of_a_coordinate", "order_of_a_sum",
     "underflow"],
)  # fmt: skip
def test_a_proof_over_the_real_numbers_does_not_pass_for_runs(name, edge, tmp_path):
    files = [edge.parent / "rounding" / f"{name}.{suffix}" for suffix in ("onnx", "vnnlib")]
    proof = tmp_path / "real.proof"
    starverify.verify(*files, options=starverify.Options(arithmetic="real"), proof=proof, jobs=1)
    assert starverify.check(*files, proof).arithmetic == "real"
    proof.write_bytes(proof.read_bytes().replace(b'"real"', b'"float"', 1))
    assert not starverify.check(*files, proof).is_valid


def test_each_fault_of_a_true_proof_is_named(proved):
    *_, content = proved
    steps = content.steps
    leaves, narrow, split = (
        next(k for k, (_, step) in enumerate(steps) if isinstance(step, kind) and step[-1].size)
        for kind in (Close, Narrow, Split)
    )

    def changed(place, **arrays):
        step = steps[place][1]
        new = step._replace(
            **{name: change(getattr(step, name)) for name, change in arrays.items()}
        )
        return [*steps[:place], (0, new), *steps[place + 1 :]]

    faults = {
        "its leaves do not cover the region": steps[:leaves] + steps[leaves + 1 :],
        "a step is for no subdomain that is open": [*steps[: leaves + 1], *steps[leaves:]],
        "a leaf is closed twice": changed(leaves, names=lambda names: names.repeat(2)),
        "a multiplier is not in [0, inf)": changed(narrow, multipliers=np.negative),
        "a split is at no number": changed(split, points=lambda points: points * np.nan),
        "a step names no neuron": changed(split, ends=lambda ends: ends + 10**6),
        "a step has a wrong size": changed(narrow, slopes=lambda slopes: slopes[1:]),
        "a run may overflow": steps[split:],
        "a step is for no region that is still open": [*steps, steps[-1]],
    }
    assert [reason_for(proved, content._replace(steps=each)) for each in faults.values()] == [
        *faults
    ]
    assert reason_for(proved, content.to_bytes()[:-1]) == "the file is cut short"
    assert reason_for(proved, content.to_bytes() + b"\0") == "the file goes on after its end"
    other = content._replace(header=content.header | {"network_sha256": "0"})
    assert reason_for(proved, other) == "it is for another network"


def test_oversized_files_are_refused_without_unpacking_them(proved, monkeypatch):
    *_, content = proved
    start = content._replace(steps=[]).to_bytes()[:-4]
    assert "too large" in reason_for(proved, start + block(bytes(2 * LARGEST_BLOCK)))
    assert "larger than" in reason_for(proved, start + b"\xff" * 100)
    assert "header" in reason_for(proved, b"starverify proof 1\n" + b"[" * 10**6)
    monkeypatch.setattr(tree, "_MOST_OPEN", 64 * 3)
    assert reason_for(proved, content) == "too much is open"


@settings(max_examples=150)
@given(data=st.data())
def test_any_bytes_in_a_block_or_header_give_an_answer(proved, data):
    """zlib's checksum would stop plain damage, so the block is packed again."""
    instance, question, content = proved
    blocks = [encode(*step) for step in content.steps]
    place = data.draw(st.integers(0, len(blocks) - 1))
    at = data.draw(st.integers(0, min(len(blocks[place]), 60)))
    patch = data.draw(st.binary(max_size=8))
    blocks[place] = blocks[place][:at] + patch + blocks[place][at + data.draw(st.integers(0, 8)) :]
    values = st.recursive(st.none() | st.floats() | st.text() | st.just("UNSAFE"), st.lists)
    header = content.header | data.draw(
        st.dictionaries(st.sampled_from(["verdict", "input"]), values)
    )
    start = b"starverify proof 1\n" + json.dumps(header).encode() + b"\n"
    instance.proof.write_bytes(b"".join([start, *map(block, blocks), bytes(4)]))
    try:
        assert check_answer(question, instance.proof).verdict == "SAFE"
    except (InvalidProofError, BadInputError) as error:
        assert str(error)  # noqa: PT017
