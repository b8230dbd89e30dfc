"""Certified shares and times over a grid of attacks, in the layout of the paper's Tables 4 to 6."""

from collections.abc import Callable, Sequence

from starverify.analysis.robustness.certification import Certification, Sample
from starverify.analysis.robustness.dataset import ImageDataset
from starverify.errors import printable
from starverify.report.text.attacks import scaling_text
from starverify.report.wording import seconds_text
from starverify.verification.result import Verdict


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
