from pathlib import Path
from typing import Any
lazy import json

import click

from strips_learn.cli import options
lazy from strips_learn.api.planning import plan
lazy from strips_learn.cli.progress import show_status_line
lazy from strips_learn.formats.plans import format_action


@click.command("plan")
@click.argument("domain", type=options.PATH)
@click.argument("problem", type=options.PATH)
@click.option("--rules", type=options.PATH, metavar="FILE", help="Goal rules, a sketch or a policy.")
@click.option(
    "--value-function", type=options.PATH, metavar="FILE", help="Weights from learn-value-function."
)
@click.option(
    "--width",
    type=click.IntRange(0),
    metavar="K",
    help="Use only width-based search, up to this width; 0 follows a policy or value function.",
)
@click.option("--iw", is_flag=True, help="Search for the whole goal at once, with plain IW.")
@options.output_file
@options.time_limit
@options.as_json
def command(iw: bool, out: Path, as_json: bool, **settings: Any) -> None:
    """Solve a problem of any size, guided by rules or a value function if given."""
    with show_status_line("planning") as show:

        def report_progress(subproblems: int, steps: int) -> None:
            show(f"subproblems solved: {subproblems:,}, steps: {steps:,}")

        solution = plan(out=out, serialize=not iw, progress=report_progress, **settings)
    if as_json:
        steps = list(map(format_action, solution.plan))
        click.echo(json.dumps({**vars(solution), "plan": steps, "length": len(steps)}))
        return
    details = f"states expanded: {solution.expanded:,}"
    if solution.methods:
        details = ", ".join(
            f"subproblems solved by {name}: {count:,}" for name, count in solution.methods.items()
        )
    elif solution.width is not None:
        details = f"subproblems: {solution.subproblems:,}, largest width: {solution.width}, {details}"
    cost = "" if solution.cost in (None, len(solution.plan)) else f" and cost {solution.cost:,}"
    click.echo(f"valid plan of length {len(solution.plan):,}{cost} written to {out}")
    click.echo(f"search: {solution.search}, {details}")
    if solution.sketch_failure:
        click.echo(f"the rules did not produce this plan: {solution.sketch_failure}")
