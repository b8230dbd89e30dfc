"""Find a table's instances among the results of other runs, whose paths may differ."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from itertools import takewhile
from os.path import abspath
from pathlib import Path, PureWindowsPath
from typing import TypeAlias

from starverify.errors import InputError
from starverify.formats.results.baselines import Entry, Record, read_baseline
from starverify.report.tables.network_ids import network_ids

# For each tool, its entry for each network and property, by the names that the table has.
Baseline: TypeAlias = Mapping[str, Mapping[tuple[str, str], Entry]]

_SUFFIXES = (".gz", ".onnx", ".nnet", ".vnnlib")


def load_baseline(
    path: Path, networks: Sequence[str], properties: Sequence[str], tools: Sequence[str] = ()
) -> Baseline:
    """The results of `tools`, in that order. By default, of each tool that has any to show."""
    records = read_baseline(path)
    known = list(dict.fromkeys(record.tool for record in records))
    for tool in tools:
        if tool not in known:
            raise InputError.in_file(path, f"no results of {tool!r}, only of {', '.join(known)}")
    if len(properties) > 1 and not records[0].property:
        raise InputError.in_file(path, "no column names the property, so give only one property")

    baseline = {}
    for tool in tools or known:
        own = [record for record in records if record.tool == tool]
        if entries := _entries(own, networks, properties, path):
            baseline[tool] = entries
        elif tools:
            raise _nothing_matches(path, own[0])
    if not baseline:
        raise _nothing_matches(path, records[0])
    return baseline


def _entries(
    records: Sequence[Record], networks: Sequence[str], properties: Sequence[str], path: Path
) -> dict[tuple[str, str], Entry]:
    find_networks, find_properties = _finder(networks), _finder(properties)
    candidates: dict[tuple[str, str], list[tuple[int, Record]]] = defaultdict(list)
    for record in records:
        network_fit, its_networks = find_networks(record.network)
        property_fit, its_properties = find_properties(record.property or properties[0])
        if not (its_networks and its_properties):
            continue
        for names in (its_networks, its_properties):
            if len(names) > 1:
                message = f"the row fits both {names[0]} and {names[1]}; give its folder too"
                raise InputError.in_file(path, message, record.line)
        candidates[its_networks[0], its_properties[0]].append((network_fit + property_fit, record))

    entries = {}
    for instance, fitting in candidates.items():
        best_fit = max(fit for fit, _ in fitting)
        best, *others = (record for fit, record in fitting if fit == best_fit)
        for other in others:
            if other.entry != best.entry:
                message = f"line {best.line} has another result for {' with '.join(instance)}"
                raise InputError.in_file(path, f"{message}; keep one", other.line)
        entries[instance] = best.entry
    return entries


def _finder(paths: Sequence[str]) -> Callable[[str], tuple[int, list[str]]]:
    """A function from a name to the paths that share its longest suffix, and that length.

    A path's short ID in the table stands for it too.
    """
    own_parts = {path: _parts_from_end(abspath(path)) for path in paths}  # noqa: PTH100
    ids = dict(zip(network_ids(paths), paths, strict=True))

    @cache
    def find(name: str) -> tuple[int, list[str]]:
        parts = _parts_from_end(name)
        fits = {
            path: len(list(takewhile(bool, map(str.__eq__, parts, own))))
            for path, own in own_parts.items()
        }
        if best := max(fits.values()):
            return best, [path for path in paths if fits[path] == best]
        return 0, [ids[name]] if name in ids else []

    return find


def _parts_from_end(name: str) -> list[str]:
    for suffix in _SUFFIXES:
        name = name.removesuffix(suffix)
    # This kind of path takes both kinds of slash.
    return list(reversed(PureWindowsPath(name).parts))


def _nothing_matches(path: Path, example: Record) -> InputError:
    names = " with ".join(filter(None, [example.network, example.property]))
    message = f"no row is about the table's networks and properties; this one is about {names}"
    return InputError.in_file(path, message, example.line)
