import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any
lazy import json

import click

from strips_learn.cli import options
from strips_learn.cli.rule_options import drop_unset_options
from strips_learn.cli.startup import configure_fast_startup
lazy from strips_learn.api.simulators import explore
lazy from strips_learn.cli.progress import show_status_line
lazy from strips_learn.cli.views.graph import describe_graph, summarize_graph

FRACTION = click.FloatRange(0, 1)


@click.command("explore")
@click.argument("simulator")
@options.output_file
@click.option(
    "--strategy",
    type=click.Choice(["breadth-first", "walk", "model"]),
    default="breadth-first",
    show_default=True,
    help="The order in which edges are followed; model goes where a learned model is untested.",
)
@click.option("--budget", type=click.IntRange(0), metavar="N", help="Follow at most N edges.")
@click.option("--dead-ends", is_flag=True, help="Record that terminal goals have no actions either.")
@click.option("--share", type=FRACTION, metavar="X", help="Keep what a walk along this share of edges sees.")
@click.option("--noise", type=FRACTION, metavar="X", help="Point this share of edges at ambiguous copies.")
@click.option("--shuffle", is_flag=True, help="Number the nodes at random.")
@click.option("--max-states", type=click.IntRange(1), metavar="N", help="Give up beyond N states.")
@click.option(
    "--call-limit",
    type=options.SECONDS,
    metavar="S",
    help="Give up on a call of the simulator after S seconds.",
)
@options.seed
@options.time_limit
@options.as_json
def command(simulator: str, out: Path, as_json: bool, **settings: Any) -> None:
    """Build the state graph of a black-box simulator.

    \b
    SIMULATOR is one of:
      'delivery(2, 3, packages=2)'     built in; the command generate lists them
      'my_module:Maze(size=5)'         an object, class or factory of yours
      'gymnasium:FrozenLake-v1(is_slippery=False)'
      minigrid:MiniGrid-DoorKey-5x5-v0
      graph.csv                        a graph, to make a partial, noisy or shuffled copy
    """
    configure_fast_startup(simulator)
    with show_status_line("exploring") as show, redirect_stdout(sys.stderr):  # a simulator may print
        result = explore(
            simulator,
            out=out,
            progress=lambda nodes, edges: show(f"{nodes:,} nodes, {edges:,} edges"),
            **drop_unset_options(**settings),
        )
    summary = {"out": str(out), **summarize_graph(result.graph), "goal_rule": result.goal_rule}
    click.echo(json.dumps(summary) if as_json else f"{out}: {describe_graph(result.graph)}")
    if result.goal_rule and not as_json:
        click.echo(f"goals: {result.goal_rule}")
