"""A closed loop's reachable tube, with sample runs and the forbidden region."""

from math import ceil
from pathlib import Path
from textwrap import shorten
from typing import TYPE_CHECKING

import numpy as np

from starverify.analysis.loop.views import Views
from starverify.arithmetic import Matrix
from starverify.report.plots.figures import new_figure, plain, save_figure
from starverify.verification.loop.result import LoopResult

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_TUBE, _RUNS, _FORBIDDEN, _FORBIDDEN_AT_TIMES, _FAILURE = (
    "#9ecae1", "#08306b", "#f4b6b0", "#fde3c8", "#b2182b",
)  # fmt: skip
_GRID = 400


def plot_loop(views: Views, result: LoopResult, name: str, path: Path) -> None:
    count = len(views.panels)
    columns = count if count <= 3 else ceil(count / 2) if count <= 6 else 3
    rows = ceil(count / columns)
    figure = new_figure(max(4.4 * columns, 6.4), 3.2 * rows + 0.7)
    failure = views.replay(result.counterexample) if result.counterexample else None
    for panel, pair in enumerate(views.panels):
        axes = figure.add_subplot(rows, columns, panel + 1)
        x, y = (views.along(axis, *views.samples) for axis in pair)
        axes.plot(x, y, color=_RUNS, linewidth=0.5, alpha=0.7, label="sample runs")
        if failure:
            x, y = (views.along(axis, *failure) for axis in pair)
            axes.plot(x, y, "-o", markevery=[-1], color=_FAILURE, label="counterexample")
        _draw_tube(axes, views, panel, result)
        _draw_forbidden(axes, views, panel)
        labels = (plain(shorten(axis.label, 60, placeholder=" ...")) for axis in pair)
        axes.set(xlabel=next(labels), ylabel=next(labels))
    entries = {
        label: handle
        for axes in figure.axes
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    across = 5 if columns > 2 else 3
    figure.legend(
        entries.values(), entries, loc="outside lower center", ncols=across, frameon=False
    )
    figure.suptitle(plain(f"{name}: {result.verdict}"))
    save_figure(figure, path)


def _draw_tube(axes: "Axes", views: Views, panel: int, result: LoopResult) -> None:
    """The view is that of the runs, with as much of the tube as is near them."""
    from matplotlib.collections import PolyCollection

    assert result.tube
    lower, upper = views.bounds(panel, result.tube)
    is_known = np.isfinite(upper - lower).all(axis=1)
    lower, upper = lower[is_known], upper[is_known]
    if views.panels[panel][0].quantity is None:
        times = np.column_stack([result.tube.start, result.tube.end])[is_known]
        corners = np.stack([times[:, [0, 1, 1, 0]], np.hstack([lower, lower, upper, upper])], -1)
    else:
        directions = views.directions(panel)
        corners = _corners(np.vstack([directions, -directions]), np.hstack([upper, -lower]))
    seen = np.array([axes.get_xlim(), axes.get_ylim()]).T
    span = seen[1] - seen[0]
    points = np.vstack([seen, corners.reshape(-1, 2).clip(seen[0] - span / 2, seen[1] + span / 2)])
    width = 2.0 if views.problem.is_discrete else 0.4
    axes.add_collection(PolyCollection(list(corners), color=_TUBE, linewidth=width), autolim=False)
    axes.fill([], [], color=_TUBE, label="reachable tube")
    left, bottom = points.min(axis=0) - span / 50
    right, top = points.max(axis=0) + span / 50
    axes.set(xlim=(left, right), ylim=(bottom, top))


def _corners(normals: Matrix, offsets: Matrix) -> Matrix:
    """Where each edge `normal . point = offset` of a polygon meets the next."""
    pairs = np.stack([normals, np.roll(normals, -1, axis=0)], axis=1)
    sides = np.stack([offsets, np.roll(offsets, -1, axis=1)], axis=-1)
    return np.asarray(np.linalg.solve(pairs, sides[..., None])[..., 0])


def _draw_forbidden(axes: "Axes", views: Views, panel: int) -> None:
    is_over_time = views.panels[panel][0].quantity is None
    (left, right), (bottom, top) = axes.get_xlim(), axes.get_ylim()
    if is_over_time:
        # Widen the view to any limit that is within its own height.
        heights = np.linspace(2 * bottom - top, 2 * top - bottom, _GRID)
        room = (top - bottom) / 10
        for requirement in views.problem.requirements:
            fails = views.forbidden(panel, requirement, heights, heights) < 0
            for limit in heights[1:][fails[1:] != fails[:-1]]:
                bottom, top = min(bottom, limit - room), max(top, limit + room)
    for requirement in views.problem.requirements:
        start, end = float(requirement.start), float(requirement.end)
        is_always = is_over_time or (start, requirement.end) == (0, views.problem.horizon)
        when = f"at time {end:g}" if start == end else f"from time {start:g} to {end:g}"
        colour, label = (_FORBIDDEN, "") if is_always else (_FORBIDDEN_AT_TIMES, f" {when}")
        # An instant needs some width to be seen.
        pad = (right - left) / 150 * (start == end)
        sides = (start - pad, end + pad) if is_over_time else (left, right)
        x, y = np.meshgrid(np.linspace(*sides, _GRID), np.linspace(bottom, top, _GRID))
        margins = np.nan_to_num(
            views.forbidden(panel, requirement, x, y), nan=1, posinf=1, neginf=-1
        )
        if margins.min() < 0:
            levels = [2 * margins.min(), 0]
            axes.contourf(x, y, margins, levels, colors=[colour], zorder=0.5 * is_always)
            axes.fill([], [], color=colour, label=f"forbidden{label}")
    axes.set(xlim=(left, right), ylim=(bottom, top))
