from pathlib import Path
from typing import Any
lazy import json

import click

from strips_learn.cli import options
lazy from strips_learn.experiments.runner import experiment


@click.command("experiment")
@click.argument("suite", type=options.PATH)
@options.output_directory
@click.option("--scheduler", metavar="ADDRESS", help="Run on the workers of this Dask scheduler.")
@click.option("--jobs", type=click.IntRange(1), metavar="N", help="Runs at once.  [default: one a core]")
@click.option("--set", "settings", multiple=True, metavar="NAME=VALUE", help="Set a variable of the suite.")
@click.option("--case", "cases", multiple=True, metavar="NAME", help="Run only this case.")
@click.option("--task", "tasks", multiple=True, metavar="NAME", help="Run only this task and what it needs.")
@click.option("--time-limit", type=options.SECONDS, metavar="S", help="Give each run S seconds.")
@click.option("--retry", multiple=True, metavar="STATUS", help="Repeat finished runs that have this status.")
@options.as_json
def command(suite: Path, out: Path, settings: tuple[str, ...], as_json: bool, **choices: Any) -> None:
    """Run a suite of tasks, each under time and memory limits.

    Writes results.jsonl, results.csv, summary.md and report.html. Started again, it runs only what is
    unfinished or has changed.
    """
    if not all("=" in setting for setting in settings):
        raise click.BadParameter("expected NAME=VALUE", param_hint="--set")
    variables = dict(setting.split("=", 1) for setting in settings)
    result = experiment(suite, out=out, variables=variables, progress=_print_progress, **choices)
    click.echo(f"{len(result.rows)} runs, {result.reused} from before: {out / 'report.html'}", err=True)
    record = {"rows": result.rows, "reused": result.reused}
    click.echo(json.dumps(record) if as_json else result.summary.strip())


def _print_progress(done: int, total: int, name: str, row: dict[str, Any]) -> None:
    seconds = "" if row["seconds"] is None else f", {row['seconds']:.2f} s"
    cause = f" ({row['message']})" if row["message"] else ""
    click.echo(f"[{done}/{total}] {name}: {row['status']}{seconds}{cause}", err=True)
