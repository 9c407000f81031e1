import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any
lazy import json

import click

from strips_learn.cli import options
from strips_learn.cli.startup import configure_fast_startup
lazy from strips_learn.api.pipeline import solve
lazy from strips_learn.cli.progress import show_status_line
lazy from strips_learn.cli.views.solve_result import show_solve_result, summarize_solve_result


@click.command("solve")
@click.argument("sources", nargs=-1, required=True, metavar="SOURCE...")
@click.option("--target", metavar="SOURCE", help="Where to reach a goal.  [default: the last SOURCE]")
@click.option(
    "--width",
    type=click.IntRange(0),
    default=1,
    show_default=True,
    metavar="K",
    help="The width of the sketch to learn; 0 learns a policy.",
)
@click.option("--no-rules", is_flag=True, help="Plan without learning a sketch or policy.")
@options.method
@options.output_directory
@options.time_limit
@options.jobs
@options.seed
@options.as_json
def command(
    sources: tuple[str, ...], width: int, no_rules: bool, out: Path, as_json: bool, **settings: Any
) -> None:
    """From simulators to a plan: explore, learn, verify, plan and replay.

    Learns a domain and rules from each small SOURCE, and uses them to reach a goal of the target.
    A SOURCE is a simulator, named as for explore, or a graph file.
    """
    configure_fast_startup(*sources, settings["target"] or "")
    with show_status_line("solve:") as show, redirect_stdout(sys.stderr):  # a simulator may print
        result = solve(sources, out=out, width=None if no_rules else width, progress=show, **settings)
    if as_json:
        click.echo(json.dumps(summarize_solve_result(result)))
    else:
        show_solve_result(result)
        click.echo(f"wrote {', '.join(path.name for path in result.files)} in {out}")
