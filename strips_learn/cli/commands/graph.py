from pathlib import Path
from typing import Any
lazy import json

import click

from strips_learn.cli import options
lazy from strips_learn.api.planning import state_graph
lazy from strips_learn.cli.progress import show_status_line
lazy from strips_learn.cli.views.graph import describe_graph, summarize_graph


@click.command("graph")
@click.argument("domain", type=options.PATH)
@click.argument("problem", type=options.PATH)
@options.output_file
@click.option("--arguments", is_flag=True, help="Label edges with ground actions, such as (stack a b).")
@click.option("--scenes", is_flag=True, help="Give each node the atoms of its state (needs .json).")
@click.option("--shuffle", type=click.IntRange(0), metavar="SEED", help="Number the nodes at random.")
@click.option(
    "--max-states",
    type=click.IntRange(1),
    default=1_000_000,
    show_default=True,
    metavar="N",
    help="Give up beyond N states.",
)
@options.time_limit
@options.as_json
def command(domain: Path, problem: Path, out: Path, as_json: bool, **settings: Any) -> None:
    """Write the state graph of a PDDL problem.

    The suffix of FILE names the format: .csv, .tsv, .dfa, .lp, .graphml or .json.
    """
    with show_status_line("expanding states"):
        graph = state_graph(domain, problem, out=out, **settings)
    click.echo(json.dumps(summarize_graph(graph)) if as_json else f"{out}: {describe_graph(graph)}")
