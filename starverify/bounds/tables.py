"""The stages' linear maps and their transposes, as the kernel's tables. Filters stay filters."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from starverify.arithmetic import Indices, Vector
from starverify.bounds.stages import Stage
from starverify.graph.operators.convolution import Convolution
from starverify.graph.operators.maps import Dense, LinearMap, Selection, Sparse
from starverify.kernel.batched import Tables

_LARGEST_INDEX = np.iinfo(np.int32).max
# A matrix with fewer entries than this is quicker without its zeros.
_SPARSE_DENSITY = 1 / 16


class _Table(NamedTuple):
    """Output i is the sum of `weights[offsets[i] + shifts[e]] * input[columns[e]]`.

    There, e runs over list number `lists[i]`. The lists follow each other, with these `lengths`.
    """

    lists: Indices
    offsets: Indices
    lengths: Indices
    columns: Indices
    shifts: Indices
    weights: Vector


def tables_of(stages: Sequence[Stage]) -> Tables:
    """Raises MemoryError if they are too large for the kernel's indices."""
    links, targets, entries, weights = [], [], [], []
    target_count = entry_count = weight_count = most_entries = 0
    for stage in stages:
        for each, source in zip(stage.linear.maps, stage.sources, strict=True):
            links.append([source])
            ends = stage, stages[source]
            for table, (output, input_) in zip(
                _tables(each, *ends), (ends, ends[::-1]), strict=True
            ):
                order = np.argsort(output.rows)
                lists = table.lists[order]
                last, lengths = table.lengths.cumsum()[lists] + entry_count, table.lengths[lists]
                offsets = table.offsets[order] + weight_count
                targets.append(np.stack([last - lengths, last, offsets], 1, dtype=np.int32))
                entries.append(
                    np.stack([input_.rows[table.columns], table.shifts], 1, dtype=np.int32)
                )
                weights.append(table.weights)
                links[-1].append(target_count - output.span.start)
                most_entries += int(lengths[np.diff(lists, prepend=-1) != 0].sum())
                target_count += len(lists)
                entry_count += len(table.columns)
                weight_count += len(table.weights)
    if max(weight_count, most_entries, entry_count, 2 * target_count) >= _LARGEST_INDEX:
        raise MemoryError
    return Tables(
        starts=np.array([0, *(stage.span.stop for stage in stages)], np.int32),
        link_starts=np.cumsum([0, *(len(stage.sources) for stage in stages)], dtype=np.int32),
        links=np.array(links, np.int32).reshape(-1, 3),
        targets=np.concatenate([*targets, np.zeros((1, 3), np.int32)]),
        entries=np.concatenate([*entries, np.zeros((1, 2), np.int32)]),
        weights=np.concatenate([*weights, np.zeros(1)]),
        most_entries=most_entries + 1,
    )


def _tables(linear_map: LinearMap, stage: Stage, source: Stage) -> tuple[_Table, _Table]:
    """For the map, and for its transpose."""
    height, width = linear_map.shape
    if isinstance(linear_map, Convolution):
        return _convolution(linear_map), _convolution(_transposed(linear_map))
    if isinstance(linear_map, Dense):
        if np.count_nonzero(matrix := linear_map.entries) >= _SPARSE_DENSITY * matrix.size:
            return _dense(matrix, source), _dense(matrix.T, stage)
        rows, columns = np.nonzero(matrix)
        weights = matrix[rows, columns]
    else:
        assert isinstance(linear_map, Sparse | Selection)
        lengths = np.diff(linear_map.starts) if isinstance(linear_map, Sparse) else 1
        rows, columns = np.arange(height).repeat(lengths), linear_map.columns.astype(np.intp)
        weights = linear_map.entries
    return _sparse(rows, columns, weights, height), _sparse(columns, rows, weights, width)


def _dense(matrix: Vector, source: Stage) -> _Table:
    height, width = matrix.shape
    columns = np.argsort(source.rows)
    lists, offsets = np.zeros(height, np.intp), np.arange(height) * width
    weights = matrix[:, columns].ravel()
    return _Table(lists, offsets, np.array([width]), columns, np.arange(width), weights)


def _sparse(rows: Indices, columns: Indices, weights: Vector, height: int) -> _Table:
    """Neighbours with the same columns share a list, as those of one token in a sequence do."""
    order, lengths = np.argsort(rows, kind="stable"), np.bincount(rows, minlength=height)
    rows, columns, places = rows[order], columns[order], np.arange(len(rows))
    is_new = np.diff(lengths, prepend=-1) != 0
    is_new[rows[columns != columns[places - lengths[rows]]]] = True
    offsets, kept = lengths.cumsum() - lengths, is_new[rows]
    lists, shifts = is_new.cumsum() - 1, places - offsets[rows]
    return _Table(lists, offsets, lengths[is_new], columns[kept], shifts[kept], weights[order])


def _convolution(convolution: Convolution) -> _Table:
    """The output channels of one group at one pixel share a list."""
    groups, outputs, inputs, size = convolution.entries.shape
    windows, planes = len(convolution.taps), convolution.images * groups
    is_inside = convolution.taps >= 0
    window, element = np.nonzero(is_inside)
    channels = np.arange(planes * inputs).reshape(planes, 1, inputs)
    columns = channels * convolution.pixels + convolution.taps[window, element, None]
    shifts = np.broadcast_to(element[:, None] * inputs + np.arange(inputs), columns.shape)
    lists = np.arange(planes * windows).reshape(planes, 1, windows).repeat(outputs, axis=1)
    filters = np.arange(planes * outputs).repeat(windows) % (groups * outputs)
    lengths = np.tile(is_inside.sum(axis=1) * inputs, planes)
    weights = convolution.entries.swapaxes(2, 3).ravel()
    offsets = filters * inputs * size
    return _Table(lists.ravel(), offsets, lengths, columns.ravel(), shifts.ravel(), weights)


def _transposed(convolution: Convolution) -> Convolution:
    window, element = np.nonzero(convolution.taps >= 0)
    taps = np.full((convolution.pixels, convolution.taps.shape[1]), -1)
    taps[convolution.taps[window, element], element] = window
    entries = convolution.entries.swapaxes(1, 2)
    return Convolution(entries, taps, len(convolution.taps), convolution.images)
