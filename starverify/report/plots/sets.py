"""Plots of reachable sets (the paper's Fig. 5) and of counter-input sets (Fig. 6)."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from math import ceil
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection, PolyCollection
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Rectangle
from matplotlib.path import Path

from starverify.analysis.reach.counter_inputs import CounterInputs
from starverify.analysis.reach.projections import Plane, unsafe_polygons
from starverify.analysis.reach.ranges import Reach
from starverify.graph.property import Property
from starverify.kernel.geometry import Polygons
from starverify.options import Method
from starverify.report.plots.figures import new_figure, plain
from starverify.report.text.sets import volume_text
from starverify.sets.convex import Box


class _Colours(NamedTuple):
    face: str
    edge: str


_METHOD_COLOURS = {
    Method.EXACT: _Colours("#2f7fc1", "#0b3a63"),
    Method.APPROX: _Colours("#fbd38d", "#b86e00"),
    Method.ABSTRACT_DOMAIN: _Colours("#d9cdec", "#6a4c9c"),
    Method.ZONOTOPE: _Colours("#c9e8d5", "#23804f"),
}
_COUNTER_COLOURS = _Colours("#e0563f", "#7a1a0c")
_UNSAFE_STYLE: dict[str, Any] = {"facecolor": "#d6272822", "edgecolor": "#d6272877", "hatch": "//"}
_BOX_STYLE: dict[str, Any] = {"facecolor": "#eef1f5", "edgecolor": "#3b4654"}

_PANEL_INCHES, _MOST_COLUMNS = 3.6, 4
_KEY_INCHES, _LETTER_INCHES = 0.7, 0.075
_MARGIN = 0.06
# A set that spans less than this share of its panel gets a close-up, or else a ring around it.
_CLOSE_UP, _RING = 0.2, 0.01
# More polygons than this would be all edges, and would make a vector file slow to open.
_MOST_OUTLINED = 500
# Polygons are drawn this many to a path, which is far quicker than one each.
_POLYGONS_PER_PATH = 200


def reach_figure(
    sets: Mapping[Method, Reach], planes: Sequence[Plane], unsafe: Property, title: str
) -> Figure:
    """A panel for each plane, and below it a close-up where one set is far smaller than another."""
    layers = {
        plane: {method: _joined(reach.polygons[plane]) for method, reach in sets.items()}
        for plane in planes
    }
    views = {plane: _views(list(layers[plane].values())) for plane in planes}
    levels = max(map(len, views.values()))
    figure, panels = _panels(len(planes), levels, title)
    is_shaded = False
    for plane, column in zip(planes, panels, strict=True):
        by_size = sorted(layers[plane].items(), key=lambda item: -_area(item[1]))
        for level, axes in enumerate(column):
            if level >= len(views[plane]):
                axes.set_axis_off()
                continue
            view = views[plane][level] if level else _with_unsafe(views[plane][0], unsafe, plane)
            for method, polygons in by_size:
                _draw(axes, polygons, _METHOD_COLOURS[method], view)
            for corners in unsafe_polygons(unsafe, plane, view):
                axes.add_collection(PolyCollection([corners], zorder=4, **_UNSAFE_STYLE))
                is_shaded = True
            _frame(axes, plane, view, "close-up" if level else "")
    handles = [
        _handle(_METHOD_COLOURS[method], f"{method}, {_count(reach.effort.stars, 'star')}")
        for method, reach in sets.items()
    ]
    if is_shaded:
        handles.append(Patch(label="unsafe region, projected", **_UNSAFE_STYLE))
    _legend(figure, handles)
    return figure


def counter_inputs_figure(
    found: CounterInputs, planes: Sequence[Plane], unsafe: Property, title: str
) -> Figure:
    figure, panels = _panels(len(planes), 1, title)
    for plane, (axes,) in zip(planes, panels, strict=True):
        polygons = _joined(found.polygons[plane])
        boxes = _input_boxes(unsafe, plane, _padded(_extent(polygons.corners)))
        view = _padded(_extent(np.array([end for box in boxes for end in (box.lower, box.upper)])))
        for box in boxes:
            axes.add_patch(Rectangle(tuple(box.lower), *2 * box.radius, zorder=0, **_BOX_STYLE))
        _draw(axes, polygons, _COUNTER_COLOURS, view)
        _frame(axes, plane, view)
    label = f"counter-inputs, projected: {_count(found.polytopes, 'polytope')}"
    if found.share:
        label += f", {volume_text(found.share)} of the volume"
    _legend(figure, [Patch(label="input box", **_BOX_STYLE), _handle(_COUNTER_COLOURS, label)])
    return figure


def _panels(planes: int, levels: int, title: str) -> tuple[Figure, list[list[Axes]]]:
    """For each plane, its panels from top to bottom."""
    columns = min(planes, _MOST_COLUMNS)
    rows = ceil(planes / columns) * levels
    figure = new_figure(max(columns * _PANEL_INCHES, 6), rows * (_PANEL_INCHES - 0.3) + 1)
    figure.suptitle(plain(title), wrap=True)
    grid = figure.add_gridspec(rows, columns)
    places = (divmod(index, columns) for index in range(planes))
    return figure, [
        [figure.add_subplot(grid[row * levels + level, column]) for level in range(levels)]
        for row, column in places
    ]


def _frame(axes: Axes, plane: Plane, view: Box, title: str = "") -> None:
    (left, bottom), (right, top) = view.lower, view.upper
    axes.set(xlim=(left, right), ylim=(bottom, top))
    axes.set(xlabel=plain(str(plane[0])), ylabel=plain(str(plane[1])))
    axes.set_title(title, fontsize="medium")
    axes.locator_params(nbins=5)
    axes.ticklabel_format(useOffset=bool((view.radius < 1e-3 * view.magnitude).any()))
    axes.tick_params(labelsize="small")


def _legend(figure: Figure, handles: list[Patch]) -> None:
    longest = max(len(str(handle.get_label())) for handle in handles)
    fitting = int(figure.get_figwidth() / (_KEY_INCHES + longest * _LETTER_INCHES))
    columns = min(len(handles), max(fitting, 1))
    figure.legend(handles=handles, loc="outside lower center", ncols=columns, frameon=False)


def _handle(colours: _Colours, label: str) -> Patch:
    return Patch(facecolor=colours.face, edgecolor=colours.edge, label=label)


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _draw(axes: Axes, polygons: Polygons, colours: _Colours, view: Box) -> None:
    count = len(polygons.sizes)
    if not count:
        return
    paths, is_dense = _paths(polygons), count > _MOST_OUTLINED
    # The stroke keeps thin polygons in sight.
    fill = PathCollection(paths, color=colours.face, linewidth=0.6, joinstyle="round")
    fill.set_rasterized(is_dense)
    axes.add_collection(fill, autolim=False)
    if not is_dense:
        # A lone star's outline stays above the other sets, which may not lie within it.
        width, order = (1.2, 3) if count == 1 else (0.25, 1)
        edges = PathCollection(paths, facecolor="none", edgecolor=colours.edge, linewidth=width)
        edges.set(zorder=order, joinstyle="round")
        axes.add_collection(edges, autolim=False)
    extent = _extent(polygons.corners)
    if (extent.radius < _RING * view.radius).all():
        axes.plot(*extent.center, "o", color=colours.edge, fillstyle="none", markersize=9, zorder=5)


def _paths(polygons: Polygons) -> list[Path]:
    ends = np.cumsum(polygons.sizes)
    corners = np.insert(polygons.corners, ends, polygons.corners[ends - polygons.sizes], axis=0)
    starts = np.concatenate([[0], np.cumsum(polygons.sizes + 1)])
    codes = np.full(len(corners), Path.LINETO)
    codes[starts[:-1]], codes[starts[1:] - 1] = Path.MOVETO, Path.CLOSEPOLY
    cuts = [*starts[:-1:_POLYGONS_PER_PATH], starts[-1]]
    return [Path(corners[start:end], codes[start:end]) for start, end in pairwise(cuts)]


def _joined(pieces: Sequence[Polygons]) -> Polygons:
    sizes = np.concatenate([np.empty(0, np.intp), *(piece.sizes for piece in pieces)])
    return Polygons(sizes, np.concatenate([np.empty((0, 2)), *(piece.corners for piece in pieces)]))


def _extent(corners: Any) -> Box:
    if not len(corners):
        return Box(np.zeros(2), np.ones(2))
    return Box(corners.min(axis=0), corners.max(axis=0))


def _area(polygons: Polygons) -> float:
    return float(_padded(_extent(polygons.corners)).radius.prod())


def _padded(box: Box) -> Box:
    """Room around the box. A side that is only rounding gets the room of its magnitude."""
    is_flat = box.radius <= 1e-12 * box.magnitude + 1e-100
    room = _MARGIN * np.where(is_flat, np.maximum(box.magnitude, 1e-3), 2 * box.radius)
    return Box(box.lower - room, box.upper + room)


def _views(sets: Sequence[Polygons]) -> list[Box]:
    """A view of all the sets, and then of each that is too small to see in the view before."""
    views = [_padded(_extent(_joined(sets).corners))]
    for polygons in sorted(sets, key=_area, reverse=True):
        view = _padded(_extent(polygons.corners))
        if (view.radius < _CLOSE_UP * views[-1].radius).all():
            views.append(view)
    return views


def _with_unsafe(view: Box, unsafe: Property, plane: Plane) -> Box:
    """The view, widened a little if that brings the unsafe region into it."""
    for factor in (1, 1.5, 2, 3):
        wider = Box(view.center - factor * view.radius, view.center + factor * view.radius)
        if unsafe_polygons(unsafe, plane, wider):
            return wider
    return view


def _input_boxes(unsafe: Property, plane: Plane, otherwise: Box) -> list[Box]:
    """Each region's box. On an axis that is an output, it has the range of `otherwise`."""
    boxes = []
    for region in dict.fromkeys(case.region for case in unsafe.cases):
        lower, upper = otherwise.lower.copy(), otherwise.upper.copy()
        for place, axis in enumerate(plane):
            if axis.side == "X":
                lower[place], upper[place] = region.lower[axis.index], region.upper[axis.index]
        boxes.append(Box(lower, upper))
    return boxes
