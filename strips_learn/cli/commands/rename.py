from pathlib import Path
from typing import Any
lazy import json

import click

from strips_learn.cli import options
lazy from strips_learn.api.renaming import rename
lazy from strips_learn.cli.views.model import show_model, summarize_model


@click.command("rename")
@click.argument("model", type=options.PATH)
@click.argument("pairs", nargs=-1, required=True, metavar="OLD=NEW...")
@click.option("--rules", type=options.PATH, multiple=True, metavar="FILE", help="Rules to rename too.")
@click.option(
    "--problem", "problems", type=options.PATH, multiple=True, metavar="FILE", help="A problem to rename too."
)
@options.output_directory
@options.as_json
def command(model: Path, pairs: tuple[str, ...], out: Path, as_json: bool, **files: Any) -> None:
    """Give a model's predicates, types and objects your names.

    MODEL is a directory that learn-domain or solve wrote. GRAPH:OLD=NEW renames an object in one graph only.
    """
    names: dict[str, str] = {}
    for pair in pairs:
        old, equals, new = pair.rpartition("=")
        if not (old and equals and new):
            raise click.UsageError(f"expected OLD=NEW, with no spaces around the =, but found {pair!r}")
        if names.setdefault(old, new) != new:
            raise click.UsageError(f"{old} is renamed twice")
    result = rename(model, names, out=out, **files)
    if as_json:
        click.echo(json.dumps({**summarize_model(result.model), "files": list(map(str, result.files))}))
    else:
        show_model(result.model)
        click.echo(f"wrote {', '.join(path.name for path in result.files)} in {out}")
