"""CSV with protection against formula injection in spreadsheets."""

import csv
import io
import re
from collections.abc import Iterable

_FORMULA = re.compile(r"'*(?:[=@]|[+-](?![\d.]*$))")


def escape_cell(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def unescape_cell(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def format_rows(
    header: Iterable[str], rows: Iterable[Iterable[object]], delimiter: str = ",", *, quote_text: bool = False
) -> str:
    output = io.StringIO()
    writer = csv.writer(
        output,
        delimiter=delimiter,
        quoting=csv.QUOTE_STRINGS if quote_text else csv.QUOTE_MINIMAL,
        lineterminator="\n",
    )
    writer.writerow(header)
    writer.writerows(rows)
    return output.getvalue()
