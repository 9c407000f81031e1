"""Summary tables of experiment rows, as CSV, Markdown and LaTeX."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from statistics import median
from typing import Any, NamedTuple

from strips_learn.errors import Status
from strips_learn.experiments.comparison import compare_tasks
from strips_learn.experiments.store import Row
from strips_learn.experiments.suite import Suite
from strips_learn.formats.spreadsheet import escape_cell, format_rows
from strips_learn.utils.grouping import group_by

STATUSES = tuple(map(str, Status))
MAX_CELL_LENGTH = 200

_LATEX_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "#$%&_{}"}
    # After a row's end, "[" and "*" would be read as its arguments.
    | {character: f"{{{character}}}" for character in "[*"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
    | dict.fromkeys(map(chr, (*range(32), 127)), "")
)


class Table(NamedTuple):
    header: list[str]
    body: list[list[str]]

    def drop_empty_columns(self) -> Table:
        indices = [index for index in range(len(self.header)) if any(line[index] for line in self.body)]
        header, *body = ([line[index] for index in indices] for line in (self.header, *self.body))
        return Table(header, body)


def format_configuration(row: Row) -> str:
    """Return the task name followed by the row's grid values."""
    return " ".join([row["task"], *(f"{key}={value}" for key, value in row["options"].items())])


def is_solved(row: Row) -> bool:
    return row["status"] == "solved"


def filter_solved_rows(rows: Iterable[Row]) -> list[Row]:
    return list(filter(is_solved, rows))


def filter_visible_rows(suite: Suite, rows: Sequence[Row]) -> Sequence[Row]:
    """Drop the rows of hidden tasks that have no failure, unless no row would remain."""
    failed_tasks = {row["task"] for row in rows if row["status"] not in ("solved", "skipped")}
    return [row for row in rows if not suite.tasks[row["task"]].hidden or row["task"] in failed_tasks] or rows


def format_value(value: Any) -> str:
    if isinstance(value, Mapping | list):
        return " ".join(map(format_value, value.values() if isinstance(value, Mapping) else value))
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.2f}" if value < 10 else f"{value:.1f}" if value < 100 else f"{value:.0f}"
    return "" if value is None else str(value)


def flatten_record(value: Any, prefix: str = "") -> dict[str, Any]:
    """Return the leaves of `value` under dotted keys. A list of one mapping is that mapping."""
    if isinstance(value, list) and len(value) == 1 and isinstance(value[0], Mapping):
        value = value[0]
    if not isinstance(value, Mapping):
        return {prefix: value}
    parts = (flatten_record(inner, f"{prefix}.{key}" if prefix else key) for key, inner in value.items())
    return {name: leaf for part in parts for name, leaf in part.items()}


def build_case_table(suite: Suite, rows: Sequence[Row]) -> Table:
    """Summarise each case and configuration. Times are those of solved runs."""
    columns = list(dict.fromkeys(name for task in suite.tasks.values() for name in task.columns))
    body = []
    for (case, name), group in group_by(rows, lambda row: (row["case"], format_configuration(row))).items():
        solved_rows = filter_solved_rows(group)
        seconds = [row["seconds"] for row in solved_rows]
        seed_groups = group_by(group, lambda row: row["seed"]).values()
        task_columns = suite.tasks[group[0]["task"]].columns
        results = [flatten_record(row["result"]) for row in solved_rows] if task_columns else []
        failures = Counter(row["status"] for row in group if not is_solved(row))
        cells = [case, name, f"{len(solved_rows)}/{len(group)}"]
        cells.append(_format_solved_groups(seed_groups) if len(seed_groups) > 1 else "")
        cells.append(format_value(median(seconds)) if solved_rows else "")
        cells.append(format_value(max(seconds)) if solved_rows[1:] else "")
        cells += [_format_peak_memory(group), _format_range([row["cost"] for row in solved_rows])]
        for key in columns:
            cells.append(_format_range([result.get(key) for result in results if key in task_columns]))
        cells.append(", ".join(f"{count} {status}" for status, count in failures.items()))
        body.append(cells)
    header = ["Case", "Task", "Solved", "Seeds", "Median s", "Max s", "Peak MB", "Cost", *columns, "Failed"]
    return Table(header, body).drop_empty_columns()


def build_total_table(rows: Sequence[Row]) -> Table:
    """Summarise each configuration over all cases."""
    body = []
    for name, group in group_by(rows, format_configuration).items():
        counts, cases = Counter(row["status"] for row in group), group_by(group, lambda row: row["case"])
        solved_rows = filter_solved_rows(group)
        sums = (
            format_value(float(sum(row[key] for row in solved_rows))) for key in ("seconds", "cpu_seconds")
        )
        failures = (str(counts[status] or "") for status in STATUSES[1:])
        case_coverage = _format_solved_groups(cases.values()) if any(cases) else ""
        coverage = f"{counts['solved']}/{len(group)}"
        body.append([name, case_coverage, coverage, *failures, *sums, _format_peak_memory(group)])
    header = ["Task", "Cases", *map(str.capitalize, STATUSES), "Sum s", "Sum CPU s", "Peak MB"]
    return Table(header, body).drop_empty_columns()


def build_coverage_table(rows: Sequence[Row]) -> Table:
    names = list(group_by(rows, format_configuration))
    body = []
    for case, group in group_by(rows, lambda row: row["case"]).items():
        cells = {
            name: f"{len(filter_solved_rows(runs))}/{len(runs)}"
            for name, runs in group_by(group, format_configuration).items()
        }
        body.append([case, *(cells.get(name, "") for name in names)])
    return Table(["Case", *names], body).drop_empty_columns()


def build_comparison_tables(suite: Suite, rows: Sequence[Row]) -> list[Table]:
    """Return a table for each pair of `suite.compare` that has common items."""
    return [
        Table(list(records[0]), [list(map(format_value, record.values())) for record in records])
        for first_task, second_task in suite.compare
        if (records := compare_tasks(rows, first_task, second_task))
    ]


def build_run_table(rows: Sequence[Row]) -> Table:
    keys = ("case", "item", "seed", "status", "seconds", "cpu_seconds", "peak_mb", "cost", "message")
    header = ["Task", "Case", "Item", "Seed", "Status", "Seconds", "CPU s", "Peak MB", "Cost", "Message"]
    body = [[format_configuration(row), *(format_value(row[key]) for key in keys)] for row in rows]
    return Table(header, body).drop_empty_columns()


def _format_solved_groups(groups: Collection[Sequence[Row]]) -> str:
    """Return the fraction of `groups` in which every run is solved."""
    return f"{sum(all(map(is_solved, group)) for group in groups)}/{len(groups)}"


def _format_peak_memory(rows: Iterable[Row]) -> str:
    peak = max(row["peak_mb"] or 0 for row in rows)
    return f"{peak:.0f}" if peak else ""


def _format_range(values: list[Any]) -> str:
    """Return the common value, the range of differing numbers, or else the mode with its count."""
    known = [value for value in values if value is not None]
    counts = Counter(map(format_value, known))
    if len(counts) <= 1:
        return next(iter(counts), "")[:MAX_CELL_LENGTH]
    if all(type(value) in (int, float) for value in known):
        return f"{format_value(min(known))} to {format_value(max(known))}"
    text, count = counts.most_common(1)[0]
    return f"{text[:MAX_CELL_LENGTH]} ({count} of {len(known)})"


def _build_summary_tables(suite: Suite, rows: Sequence[Row]) -> list[Table]:
    visible_rows = filter_visible_rows(suite, rows)
    tables = [build_case_table(suite, visible_rows)]
    if len(suite.cases) > 1:
        tables.append(build_total_table(visible_rows))
    return tables + build_comparison_tables(suite, rows)


def format_summary(suite: Suite, rows: Sequence[Row]) -> str:
    return "\n".join(map(_format_markdown, _build_summary_tables(suite, rows)))


def format_latex_summary(suite: Suite, rows: Sequence[Row]) -> str:
    """Return the tables of `format_summary` as `tabular` environments, which need no package."""
    return "\n".join(map(_format_latex, _build_summary_tables(suite, rows)))


def _format_latex(table: Table) -> str:
    """Columns of numbers are aligned right."""
    alignments = "".join(
        "r" if all(re.fullmatch(r"[\d./]*", cell) for cell in column[1:]) else "l"
        for column in zip(table.header, *table.body, strict=True)
    )
    header, *body = (
        " & ".join(" ".join(cell.split()).translate(_LATEX_ESCAPES) for cell in line) + r" \\"
        for line in (table.header, *table.body)
    )
    lines = rf"\begin{{tabular}}{{{alignments}}}", r"\hline", header, r"\hline", *body, r"\hline"
    return "\n".join(lines) + "\n\\end{tabular}\n"


def _format_markdown(table: Table) -> str:
    """Return a Markdown table with escaped cells and aligned columns."""
    header, *body = (
        [re.sub(r"[\\|<*`\[]", r"\\\g<0>", " ".join(cell.split())) for cell in line]
        for line in (table.header, *table.body)
    )
    widths = [max(3, *map(len, column)) for column in zip(header, *body, strict=True)]
    lines = header, ["-" * width for width in widths], *body
    return "".join(f"| {' | '.join(map(str.ljust, line, widths))} |\n" for line in lines)


def format_csv(rows: Sequence[Row]) -> str:
    """Return the scalar fields of `rows` as CSV, without long result fields."""
    flat_rows = [
        {
            key: escape_cell(value) if isinstance(value, str) else value
            for key, value in flatten_record(row).items()
            if value is not None and not isinstance(value, list)
            if not key.startswith("result.") or len(str(value)) <= MAX_CELL_LENGTH
        }
        for row in rows
    ]
    groups = list(rows[0]) if rows else []
    keys = dict.fromkeys(key for cells in flat_rows for key in cells)
    header = sorted(keys, key=lambda key: (key.startswith("result"), groups.index(key.partition(".")[0])))
    return format_rows(header, ([cells.get(key, "") for key in header] for cells in flat_rows))
