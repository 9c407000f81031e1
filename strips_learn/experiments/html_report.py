"""The report of an experiment: one HTML page without scripts or external resources."""

import re
from collections.abc import Iterable, Sequence
from html import escape
from itertools import zip_longest

from strips_learn.experiments import tables
from strips_learn.experiments.store import Row
from strips_learn.experiments.suite import Suite

STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; color: #222; max-width: 1100px; margin: auto; padding: 1em }
h2 { margin-top: 1.6em; font-size: 1.2em } p { color: #555 } summary { cursor: pointer; margin: 1.6em 0 .6em }
.table { overflow-x: auto; margin: 1em 0 } tr:target { background: #e3eefb }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .25em .8em; border-bottom: 1px solid #ddd; text-align: left } th { border-color: #888 }
.all { background: #dff1e4 } .some { background: #fdf1d0 } .none { background: #fbe0dd }
.plots { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(420px, 100%), 1fr)); gap: 1.5em }
svg { width: 100%; height: auto }
"""


def format_page(suite: Suite, rows: Sequence[Row], run_count: int, plots: Iterable[str]) -> str:
    """Return the report on `rows`, which are the finished ones of `run_count` runs, with SVG `plots`."""
    visible_rows = tables.filter_visible_rows(suite, rows)
    versions = dict.fromkeys(
        f"{key} {text:.12}" for row in rows for key, text in (row["versions"] or {}).items()
    )
    progress = f"{run_count} runs" if len(rows) == run_count else f"{len(rows)} of {run_count} runs so far"
    run_table = _format_table(tables.build_run_table(rows), [row["folder"] for row in rows])
    return f"""<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>{escape(suite.title)}</title><style>{STYLE}</style></head><body>
<h1>{escape(suite.title)}</h1>
<p>{progress}, {len(tables.filter_solved_rows(rows))} solved. {escape(", ".join(versions))}</p>
<h2>Coverage</h2>
{_format_table(tables.build_total_table(visible_rows))}
{_format_table(tables.build_coverage_table(visible_rows)) if len(suite.cases) > 1 else ""}
{"".join(map(_format_table, tables.build_comparison_tables(suite, rows)))}
<h2>Time and memory</h2>
<p>Times are wall seconds of whole processes. A hollow point is an unsolved run, which comparisons plot at its
time limit. Each point links to its run.</p>
<div class="plots">{"".join(plots)}</div>
<h2>Cases</h2>
{_format_table(tables.build_case_table(suite, visible_rows))}
<details><summary>Every run</summary>{run_table}</details>
</body></html>
"""


def _format_table(table: tables.Table, row_ids: Sequence[str] = ()) -> str:
    header = "".join(f"<th>{escape(cell)}</th>" for cell in table.header)
    body = "".join(
        f"<tr{f' id="{escape(row_id)}"' if row_id else ''}>{''.join(map(_format_cell, cells))}</tr>\n"
        for cells, row_id in zip_longest(table.body, row_ids, fillvalue="")
    )
    return f'<div class="table"><table><tr>{header}</tr>\n{body}</table></div>'


def _format_cell(text: str) -> str:
    if not (fraction := re.fullmatch(r"(\d+)/(\d+)", text)):
        return f"<td>{escape(text)}</td>"
    css_class = "all" if fraction[1] == fraction[2] else "none" if fraction[1] == "0" else "some"
    return f'<td class="{css_class}">{text}</td>'
