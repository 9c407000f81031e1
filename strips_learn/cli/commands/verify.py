from pathlib import Path
from typing import Any
lazy import json

import click

from strips_learn.cli import options
from strips_learn.cli.status_file import report_status
from strips_learn.errors import Status
lazy from strips_learn.api.verification import verify
lazy from strips_learn.cli.progress import show_status_line
lazy from strips_learn.cli.views.model import format_instance_lines, summarize_instance


@click.command("verify")
@click.argument("domain", type=options.PATH)
@click.argument("graphs", type=options.PATH, nargs=-1, required=True, metavar="GRAPH...")
@options.output_directory
@options.time_limit
@click.option(
    "--max-objects",
    type=click.IntRange(0),
    metavar="N",
    help="The most objects in a problem, without the domain's constants.  [default: any number]",
)
@options.episodes
@options.jobs
@options.seed
@options.as_json
def command(domain: Path, graphs: tuple[Path, ...], as_json: bool, **settings: Any) -> None:
    """Test whether a domain accounts for state graphs, and write the problems that show it.

    Each answer is yes, no or undecided. The exit status is 0 only if all are yes.
    """
    with show_status_line("verifying") as show:
        verdicts = verify(domain, graphs, progress=show, **settings)
    verified = all(verdict.instance for verdict in verdicts)
    if as_json:
        records = [
            {
                "name": verdict.graph.name,
                "answer": verdict.answer,
                "reason": verdict.reason or None,
                "problem": verdict.file and str(verdict.file),
                **(summarize_instance(verdict.instance) if verdict.instance else {}),
            }
            for verdict in verdicts
        ]
        click.echo(json.dumps({"verified": verified, "graphs": records}))
    else:
        for verdict in verdicts:
            if verdict.instance:
                lines = [*format_instance_lines(verdict.instance), f"  written to {verdict.file}"]
            else:
                lines = [f"{verdict.graph.name}: {verdict.reason}"]
            click.echo(click.style(verdict.answer, bold=True) + "  " + "\n".join(lines))
    if not verified:
        is_refuted = any(verdict.answer == "no" for verdict in verdicts)
        report_status(Status.REFUTED if is_refuted else Status.UNDECIDED)
        click.get_current_context().exit(1)
