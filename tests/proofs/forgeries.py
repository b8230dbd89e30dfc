"""Put forged proofs of false properties before the checker: `python -m tests.proofs.forgeries N`.

Each starts from a valid proof. Its threshold or a weight is then changed so that a known input
violates the property, its hashes are rewritten, and most are tampered with further.
"""

import sys
from collections import Counter
from itertools import count, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from onnx import numpy_helper

import starverify
from starverify_checker.check import check_answer
from starverify_checker.errors import BadInputError, InvalidProofError
from starverify_checker.proof_file import Close, Narrow, Split, Sweep
from starverify_checker.question import Question
from starverify_checker.subdomains import Subdomains
from starverify_checker.tree import Tree
from tests.proofs.instances import KINDS, Content, Instance

_QUESTIONS_A_NETWORK = 4


def _pick(steps, kinds, random):
    places = [place for place, (_, step) in enumerate(steps) if isinstance(step, kinds)]
    return int(random.choice(places or range(len(steps))))


def _changed(field, change, kinds):
    """Applies `change` to a random part of one array, in about half of the steps that have it."""

    def forge(steps, question, random):
        for region, step in steps:
            if isinstance(step, kinds) and random.random() < 0.5:
                array = getattr(step, field)
                chosen = random.random(len(array)) < random.random()
                with np.errstate(all="ignore"):
                    changed = np.where(chosen, change(array, random), array).astype(array.dtype)
                step = step._replace(**{field: changed})
            yield region, step

    return forge


def _without_failing_leaves(steps, question, random):
    """What a clever forger does: every step that is left can be taken."""
    tree = Tree(question.region(0, "float"))
    for region, step in steps:
        if isinstance(step, Close):
            states = np.stack([tree.open[name] for name in step.names.tolist()], axis=1)
            step = Close(step.names[Subdomains(tree.region, states).are_empty()])
        if len(step.names):
            tree.follow(step)
            yield region, step


def _with_repeated_leaves(steps, question, random):
    """As many leaves as before, of which those that hold stand in for those that fail."""
    kept = list(_without_failing_leaves(steps, question, random))
    return [*kept, kept[_pick(kept, Close, random)]]


def _without_a_step(steps, question, random):
    place = _pick(steps, (Split, Close, Narrow), random)
    return steps[:place] + steps[place + 1 :]


def _without_splits_off(steps, question, random):
    """Each split's child takes the place of its parent, which hides the other half."""
    for region, step in steps:
        yield region, step._replace(children=step.names) if isinstance(step, Split) else step


_TAMPERINGS = {
    "only the hashes": lambda steps, question, random: steps,
    "missing leaves": _without_failing_leaves,
    "a repeated leaf": _with_repeated_leaves,
    "a missing step": _without_a_step,
    "a hidden half": _without_splits_off,
    "negative multipliers": _changed("multipliers", lambda array, _: -array, Narrow),
    "huge multipliers": _changed("multipliers", lambda array, _: array * 1e37, Narrow),
    "NaN multipliers": _changed("multipliers", lambda array, _: np.nan, Narrow),
    "infinite multipliers": _changed("multipliers", lambda array, _: np.inf, Narrow),
    "NaN splits": _changed("points", lambda array, _: np.nan, Split),
    "moved splits": _changed("points", lambda a, r: a + r.choice([1e-9, 1, 1e308, np.inf]), Split),
    "other ends": _changed("ends", lambda a, r: r.integers(100, size=len(a)), (Narrow, Split)),
    "other goals": _changed("goals", lambda a, r: r.integers(100, size=len(a)), Narrow),
    "other slopes": _changed("slopes", lambda a, r: r.integers(256, size=len(a)), (Sweep, Narrow)),
    "all flags": _changed("flags", lambda array, _: 255, Sweep),
}


def _forged_files(content, question, point, random):
    """Each kind of forgery once."""
    for name, tamper in _TAMPERINGS.items():
        yield name, content._replace(steps=list(tamper(content.steps, question, random))).to_bytes()
    whole = content.to_bytes()
    yield "a cut file", whole[: random.integers(len(whole))]
    yield "an early end", content._replace(steps=content.steps[: random.integers(3)]).to_bytes()
    damaged = np.frombuffer(whole, np.uint8).copy()
    damaged[random.integers(len(whole), size=3)] = random.integers(256, size=3)
    yield "damaged bytes", damaged.tobytes()
    outside = {"verdict": "UNSAFE", "input": [repr(100 + each) for each in point.tolist()]}
    yield "an input outside", Content(content.header | outside, []).to_bytes()


def _falsify(instance, random):
    """Make the property false at the instance's point, by as little as 1e-6."""
    excess, model = 10 ** random.uniform(-6, -1), instance.graph.model()
    instance.set_threshold(instance.reached + excess)
    if random.random() < 0.5:
        # One weight into Y_0, from a neuron that is active there, gets it below the threshold.
        instance.set_threshold(instance.safe)
        [*_, last] = (each for each in model.graph.initializer if len(each.dims) == 2)
        weights = numpy_helper.to_array(last).copy()

        def output_with(row, change):
            changed = weights.copy()
            changed[row, 0] += change
            last.CopyFrom(numpy_helper.from_array(changed, last.name))
            return starverify.read_network(model).evaluate(instance.point)[0]

        start = output_with(0, 0)
        effects = np.array([output_with(row, 1) - start for row in range(len(weights))])
        row = np.abs(effects).argmax()
        if effects[row]:
            output_with(row, (instance.safe - 10 * excess - start) / effects[row])
        else:
            output_with(0, 0)
            instance.set_threshold(instance.reached + excess)
    instance.set_model(model)
    assert starverify.verify(instance.network, instance.property, jobs=1).counterexample


def forgeries(seeds, folder, rounds):
    """Yields the kind of each, and whether it was accepted."""
    for seed in seeds:
        instance = Instance(folder, list(KINDS)[seed % len(KINDS)], seed)
        random = np.random.default_rng(seed)
        instance.prove()
        assert instance.check().is_valid
        valid = Content.read(instance.proof)
        for _ in range(rounds):
            _falsify(instance, random)
            question = Question.read(instance.network, instance.property)
            for kind, forged in _forged_files(
                valid.for_question(question), question, instance.point, random
            ):
                instance.proof.write_bytes(forged)
                try:
                    check_answer(question, instance.proof)
                except (InvalidProofError, BadInputError):
                    yield kind, False
                else:
                    yield kind, True


def main(total):
    with TemporaryDirectory() as folder:
        tally = Counter(islice(forgeries(count(), Path(folder), _QUESTIONS_A_NETWORK), total))
    for (kind, is_accepted), times in sorted(tally.items()):
        print(f"{kind:22}{times:6} {'ACCEPTED' if is_accepted else 'rejected'}")
    return any(is_accepted for _, is_accepted in tally)


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1])))
