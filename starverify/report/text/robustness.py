"""Accuracy, certified shares and times over a grid of attacks, as in the paper's Tables 4 to 6."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from fractions import Fraction
from functools import partial
from math import ceil, floor

from starverify.analysis.robustness.attacks import Attack, Brightening
from starverify.analysis.robustness.certification import Certification, Sample
from starverify.analysis.robustness.dataset import ImageDataset
from starverify.errors import printable
from starverify.formats.json_text import json_text
from starverify.report.text.attacks import decimal_text, goal_text, scaling_text, setting_record
from starverify.report.wording import seconds_text
from starverify.verification.result import Reason, Result, Verdict


def robustness_text(cells: Sequence[Certification], network: str, dataset: ImageDataset) -> str:
    """`cells` come by row, then by column. A block that would hold only zeros is left out."""
    parts = [f"{printable(network)}, {cells[0].sample.attack.name} attack"]
    blocks: dict[str, Callable[[Certification], str]] = {}
    if cleans := {(each.clean, each.images) for cell in cells if (each := cell.accuracy)}:
        if len(cleans) == 1:
            [(clean, images)] = cleans
            counts = f"{int(clean * images):,} of {images:,} images"
            parts.append(f"Clean accuracy {_share_text(clean)}%: {counts}")
        else:
            blocks["Clean accuracy (%)"] = partial(_accuracy_text, "clean", floor)
        blocks["Certified accuracy (%)"] = partial(_accuracy_text, "certified", floor)
        blocks["Attacked accuracy (%)"] = partial(_accuracy_text, "attacked", ceil)
    blocks["Certified (%)"] = _percentage(Verdict.SAFE)
    if any(cell.with_verdict(Verdict.UNSAFE) for cell in cells):
        blocks["Falsified (%)"] = _percentage(Verdict.UNSAFE)
    if any(map(_unfinished, cells)):
        blocks["Out of time or memory (%)"] = lambda cell: _percent(_unfinished(cell), cell)
    blocks["Time (s)"] = lambda cell: seconds_text(cell.seconds)

    rows: dict[str, list[Certification]] = {}
    for cell in cells:
        rows.setdefault(_place(cell.sample.attack)[0], []).append(cell)
    first = next(iter(rows.values()))
    groups = list(dict.fromkeys(_place(cell.sample.attack)[1] for cell in first))
    methods = ["", *(cell.method for cell in first)]
    for title, figure in blocks.items():
        body = [[label, *map(figure, row)] for label, row in rows.items()]
        parts.append(f"{title}\n{_aligned(groups, [methods, *body])}")
    return "\n\n".join([*parts, "\n".join(_notes(rows, dataset))])


def cell_json(cell: Certification, network: str, dataset: ImageDataset) -> str:
    sample, attack = cell.sample, cell.sample.attack
    record = {
        "network": network,
        "images": dataset.name,
        "method": cell.method,
        "arithmetic": cell.arithmetic,
        "attack": attack.name,
        "delta": float(attack.delta),
        "threshold": attack.threshold if isinstance(attack, Brightening) else None,
        **setting_record(dataset.scaling, dataset.goal),
        "count": len(cell.results),
        "certified_share": cell.share(Verdict.SAFE),
        "accuracy": cell.accuracy
        and {
            name: value if name == "images" else float(value)
            for name, value in asdict(cell.accuracy).items()
        },
        "seconds": {"total": cell.seconds},
        "safe": cell.with_verdict(Verdict.SAFE),
        "unsafe": cell.with_verdict(Verdict.UNSAFE),
        "unknown": cell.with_verdict(Verdict.UNKNOWN),
        "unfinished": _unfinished(cell),
        "misclassified": sample.misclassified,
        "untouched": sample.untouched,
        "counterexamples": [
            asdict(result.counterexample)
            for result in cell.results.values()
            if result.counterexample
        ],
    }
    return json_text(record)


def sample_warnings(dataset: ImageDataset, samples: Sequence[Sample]) -> Iterator[str]:
    if any(len(sample.misclassified) > len(sample.goals) for sample in samples):
        yield (
            f"{dataset.name}: the network gets most of the images wrong; check --scale, and that"
            " a CSV file has its labels first or in a column headed `label`"
        )


def shortfalls(cells: Sequence[Certification], percent: Fraction) -> Iterator[str]:
    """A line for each attack under which no method certifies this accuracy."""
    best: dict[Attack, Fraction] = {}
    for cell in cells:
        assert cell.accuracy
        attack = cell.sample.attack
        best[attack] = max(best.get(attack, Fraction(0)), cell.accuracy.certified)
    for attack, share in best.items():
        if 100 * share < percent:
            figures = f"{_share_text(share)}% is below {decimal_text(percent)}%"
            yield f"{_attack_text(attack)}: the certified accuracy of {figures}"


def so_far_text(cells: Sequence[Certification], latest: Sequence[Result]) -> str:
    """The cells that are finished, and the `latest` results, of the next one."""
    lines = ["So far:"]
    for cell in cells:
        figure = f"{len(cell.with_verdict(Verdict.SAFE)):,} of {len(cell.results):,} certified"
        if cell.accuracy:
            figure += f", certified accuracy {_share_text(cell.accuracy.certified)}%"
        lines.append(f"{_attack_text(cell.sample.attack)}, {cell.method}: {figure}")
    safe = sum(result.verdict is Verdict.SAFE for result in latest)
    return "\n  ".join([*lines, f"unfinished: {safe:,} of the first {len(latest):,} certified"])


def _attack_text(attack: Attack) -> str:
    return ", ".join(filter(None, _place(attack)))


def _place(attack: Attack) -> tuple[str, str]:
    """The labels of its row and of its group of columns."""
    delta = f"delta = {_size_text(attack.delta)}"
    if isinstance(attack, Brightening):
        return f"d = {decimal_text(attack.threshold)}", delta
    return delta, ""


def _size_text(size: Fraction) -> str:
    """A decimal if that is exact, and otherwise a ratio, in grey levels where it can be."""
    if Fraction(text := decimal_text(size)) == size:
        return text
    return f"{size * 255}/255" if 255 % size.denominator == 0 else str(size)


def _unfinished(cell: Certification) -> list[int]:
    reasons = (Reason.TIMEOUT, Reason.MEMORY)
    return [index for index, result in cell.results.items() if result.reason in reasons]


def _percentage(verdict: Verdict) -> Callable[[Certification], str]:
    return lambda cell: _percent(cell.with_verdict(verdict), cell)


def _percent(indices: Sequence[int], cell: Certification) -> str:
    return _share_text(Fraction(len(indices), len(cell.results)))


def _accuracy_text(name: str, rounded: Callable[[Fraction], int], cell: Certification) -> str:
    return _share_text(getattr(cell.accuracy, name), rounded)


def _share_text(share: Fraction, rounded: Callable[[Fraction], int] = floor) -> str:
    """A percentage. A lower bound is rounded down, so that only the whole reads as 100."""
    return f"{rounded(10_000 * share) / 100:.2f}"


def _notes(rows: dict[str, list[Certification]], dataset: ImageDataset) -> Iterator[str]:
    source = "the network's own" if dataset.images.labels is None else "given"
    goal = goal_text(dataset.goal) if dataset.goal else f"the labels are {source}"
    arithmetic = f"arithmetic {next(iter(rows.values()))[0].arithmetic}"
    yield f"{printable(dataset.name)}: {goal}; {scaling_text(dataset.scaling)}; {arithmetic}"
    if dataset.has_accuracy:
        yield "Accuracy counts the skipped images too, and the other shares do not"
    notes = {label: _sample_text(row[0].sample, len(dataset)) for label, row in rows.items()}
    if len(set(notes.values())) == 1:
        yield notes.popitem()[1]
    else:
        yield from (f"{label}: {note}" for label, note in notes.items())


def _sample_text(sample: Sample, total: int) -> str:
    skipped = {"misclassified": sample.misclassified, "with no pixel to attack": sample.untouched}
    counts = " and ".join(f"{len(images):,} {why}" for why, images in skipped.items() if images)
    return f"{len(sample.goals):,} of {total:,} images" + f", skipping {counts}" * bool(counts)


def _aligned(groups: Sequence[str], lines: Sequence[Sequence[str]]) -> str:
    """After a line's label come its cells, of which each group spans an equal number."""
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    span = (len(widths) - 1) // len(groups)
    table = [["", *groups]] if any(groups) else []
    for line in lines:
        label, *cells = map(str.rjust, line, widths)
        starts = range(0, len(cells), span)
        table.append([label.strip(), *("  ".join(cells[at : at + span]) for at in starts)])
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return "\n".join("    ".join(map(str.ljust, line, widths)).rstrip() for line in table)
