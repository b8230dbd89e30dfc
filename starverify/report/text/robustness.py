"""Certified shares and times over a grid of attacks, in the layout of the paper's Tables 4 to 6."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict

from starverify.analysis.robustness.attacks import Attack, Brightening
from starverify.analysis.robustness.certification import Certification, Sample
from starverify.analysis.robustness.dataset import ImageDataset
from starverify.errors import printable
from starverify.formats.json_text import json_text
from starverify.report.text.attacks import decimal_text, goal_text, scaling_text, setting_record
from starverify.report.wording import seconds_text
from starverify.verification.result import Reason, Verdict


def robustness_text(cells: Sequence[Certification], network: str, dataset: ImageDataset) -> str:
    """`cells` come by row, then by column. A block that would hold only zeros is left out."""
    blocks: dict[str, Callable[[Certification], str]] = {"Certified (%)": _percentage(Verdict.SAFE)}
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
    parts = [f"{printable(network)}, {_attack_name(cells[0].sample.attack)} attack"]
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
        "attack": _attack_name(attack),
        "delta": float(attack.delta),
        "threshold": attack.threshold if isinstance(attack, Brightening) else None,
        **setting_record(dataset.scaling, dataset.goal),
        "count": len(cell.results),
        "certified_share": cell.share(Verdict.SAFE),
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


def _attack_name(attack: Attack) -> str:
    return "brightening" if isinstance(attack, Brightening) else "linf"


def _place(attack: Attack) -> tuple[str, str]:
    """The labels of its row and of its group of columns."""
    delta = f"delta = {decimal_text(attack.delta)}"
    if isinstance(attack, Brightening):
        return f"d = {decimal_text(attack.threshold)}", delta
    return delta, ""


def _unfinished(cell: Certification) -> list[int]:
    reasons = (Reason.TIMEOUT, Reason.MEMORY)
    return [index for index, result in cell.results.items() if result.reason in reasons]


def _percentage(verdict: Verdict) -> Callable[[Certification], str]:
    return lambda cell: _percent(cell.with_verdict(verdict), cell)


def _percent(indices: Sequence[int], cell: Certification) -> str:
    """Rounded down, so that only the whole sample reads as 100."""
    return f"{10_000 * len(indices) // len(cell.results) / 100:.2f}"


def _notes(rows: dict[str, list[Certification]], dataset: ImageDataset) -> Iterator[str]:
    source = "the network's own" if dataset.images.labels is None else "given"
    goal = goal_text(dataset.goal) if dataset.goal else f"the labels are {source}"
    arithmetic = f"arithmetic {next(iter(rows.values()))[0].arithmetic}"
    yield f"{printable(dataset.name)}: {goal}; {scaling_text(dataset.scaling)}; {arithmetic}"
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
