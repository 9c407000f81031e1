from pathlib import Path
lazy import json

import click

from strips_learn.cli import options
lazy from strips_learn.api.models import report


@click.command("report")
@click.argument("model", type=options.PATH)
@click.option("--rules", type=options.PATH, metavar="FILE", help="A policy or sketch to show too.")
@options.output_file
@options.as_json
def command(model: Path, rules: Path | None, out: Path, as_json: bool) -> None:
    """Write one HTML page on a model: its graphs, states, schemas and invariants.

    MODEL is a directory that learn-domain or solve wrote.
    """
    report(model, out=out, rules=rules)
    click.echo(json.dumps({"out": str(out)}) if as_json else f"wrote {out}")
