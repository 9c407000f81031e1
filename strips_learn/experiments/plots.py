"""Cactus and scatter plots of experiment rows, as SVG."""

import io
import warnings
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, islice, product
from typing import NamedTuple

lazy import matplotlib
lazy from matplotlib.figure import Figure

from strips_learn.experiments.comparison import has_cost
from strips_learn.experiments.store import Row
from strips_learn.experiments.suite import Suite
from strips_learn.experiments.tables import filter_solved_rows, format_configuration, is_solved
from strips_learn.formats.graphs.graphml import INVALID_XML_CHARACTERS
from strips_learn.utils.grouping import group_by

MAX_COMPARISON_PLOTS = 12


class Point(NamedTuple):
    x: float
    y: float
    row: Row
    is_solved: bool = True


def draw_plots(suite: Suite, rows: Sequence[Row]) -> dict[str, str]:
    """Return a cactus plot, a plot of memory against time, and the pairwise comparisons, by file stem."""
    groups = group_by(rows, format_configuration)
    cactus_series, memory_series = {}, {}
    for name, group in groups.items():
        solved_rows = sorted(filter_solved_rows(group), key=lambda row: row["seconds"])
        cactus_series[name] = [Point(rank, row["seconds"], row) for rank, row in enumerate(solved_rows, 1)]
        memory_series[name] = [
            Point(row["seconds"], row["peak_mb"], row, is_solved(row)) for row in group if row["peak_mb"]
        ]
    plots = {
        "cactus": _draw_plot(
            "Runs solved within a time", "runs solved", "seconds", cactus_series, is_cactus=True
        ),
        "memory": _draw_plot("Memory against time", "seconds", "peak MB", memory_series),
    }
    for number, (x_name, y_name, pairs) in enumerate(
        islice(_pair_runs(suite, groups), MAX_COMPARISON_PLOTS), 1
    ):
        times = [Point(_get_seconds(x), _get_seconds(y), x, is_solved(x) and is_solved(y)) for x, y in pairs]
        costs = [Point(x["cost"], y["cost"], x) for x, y in pairs if has_cost(x) and has_cost(y)]
        for stem, unit, points in (("time", "seconds", times), ("cost", "cost", costs)):
            if series := group_by(points, lambda point: point.row["case"]):
                title, labels = f"{y_name} against {x_name}", (f"{x_name}, {unit}", f"{y_name}, {unit}")
                plots[f"{stem}-{number}"] = _draw_plot(title, *labels, series, has_diagonal=True)
    return plots


def _pair_runs(
    suite: Suite, groups: Mapping[str, list[Row]]
) -> Iterator[tuple[str, str, list[tuple[Row, Row]]]]:
    """Pair the runs of the tasks in `suite.compare`, then those of the configurations of each task."""
    names = {task: [name for name, rows in groups.items() if rows[0]["task"] == task] for task in suite.tasks}
    pairs = [pair for first, second in suite.compare for pair in product(names[first], names[second])]
    pairs += (pair for configurations in names.values() for pair in combinations(configurations, 2))
    for x_name, y_name in pairs:
        y_rows = group_by(groups[y_name], lambda row: (row["case"], row["item"]))
        if row_pairs := [
            (x_row, y_row)
            for x_row in groups[x_name]
            for y_row in y_rows.get((x_row["case"], x_row["item"]), ())
            if x_row["seed"] == y_row["seed"] or None in (x_row["seed"], y_row["seed"])
        ]:
            yield x_name, y_name, row_pairs


def _get_seconds(row: Row) -> float:
    return float(row["seconds" if is_solved(row) else "time_limit"])


def _draw_plot(
    title: str,
    x_label: str,
    y_label: str,
    series: Mapping[str, Sequence[Point]],
    *,
    is_cactus: bool = False,
    has_diagonal: bool = False,
) -> str:
    """Return an SVG element in which each point links to its row of the run table."""
    settings = {"svg.fonttype": "none", "text.parse_math": False, "svg.hashsalt": title, "font.size": 9}
    # Empty series and glyphs that only the browser's fonts have cause harmless warnings.
    with matplotlib.rc_context(settings), warnings.catch_warnings(action="ignore"):
        figure = Figure(figsize=(5, 4))
        axes = figure.add_subplot(title=title, xlabel=x_label, ylabel=y_label, yscale="log")
        axes.set_xscale("linear" if is_cactus else "log")
        handles = []
        for index, points in enumerate(series.values()):
            xs, ys, color = [point.x for point in points], [point.y for point in points], f"C{index}"
            handles += axes.plot(*((xs, ys) if is_cactus else ([], [])), color=color)
            fills = [color if point.is_solved else "white" for point in points]
            markers = axes.scatter(xs, ys, s=18, facecolors=fills, edgecolors=color, zorder=3)
            markers.set_urls([f"#{point.row['folder']}" for point in points])
        if has_diagonal:
            limits = sorted((*axes.get_xlim(), *axes.get_ylim()))[::3]
            axes.plot(limits, limits, color="gray", linestyle="--")
        if is_cactus:
            axes.locator_params(axis="x", integer=True)
        for axis in (axes.yaxis,) if is_cactus else (axes.xaxis, axes.yaxis):
            axis.set_major_locator(matplotlib.ticker.LogLocator(subs=(1, 2, 5), numticks=20))
            axis.set_major_formatter("{x:g}")
            axis.set_minor_formatter("")
        axes.grid(color="0.9")
        if any(series):
            axes.legend(
                handles, series, loc="upper center", bbox_to_anchor=(0.5, -0.14), ncols=2, frameon=False
            )
        figure.savefig(svg := io.StringIO(), format="svg", bbox_inches="tight", metadata={"Date": None})
    return INVALID_XML_CHARACTERS.sub("", "<svg" + svg.getvalue().partition("<svg")[2])
