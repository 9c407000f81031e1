import sys
from contextlib import redirect_stdout
from dataclasses import asdict
from pathlib import Path
from typing import Any
lazy import json

import click

from strips_learn.cli import options
lazy from strips_learn.agents.pddl_export import build_sketch_rules, format_endings
lazy from strips_learn.api.agents import learn_agent
lazy from strips_learn.cli.progress import show_status_line
lazy from strips_learn.formats.rule_notation import format_rule_lines


@click.command("learn-agent")
@click.argument("environments", nargs=-1, metavar="ENVIRONMENT...")
@options.output_directory
@click.option(
    "--max-steps",
    type=click.IntRange(0),
    default=2000,
    show_default=True,
    metavar="N",
    help="Take at most N steps in all.",
)
@click.option("--logs", type=options.PATH, metavar="FILE", help="Also learn from these episodes, in JSON.")
@options.seed
@options.time_limit
@options.as_json
def command(
    environments: tuple[str, ...], out: Path, logs: Path | None, as_json: bool, **settings: Any
) -> None:
    """Learn an agent in small layouts of a Gymnasium environment.

    \b
    ENVIRONMENT is one of:
      minigrid:MiniGrid-DoorKey-5x5-v0     with full observations
      gymnasium:Taxi-v4
      'my_module:Maze(size=5)'             an environment, class or factory of yours
    """
    with show_status_line("exploring") as show, redirect_stdout(sys.stderr):  # an environment may print
        agent = learn_agent(
            environments,
            out=out,
            logs=logs or (),
            progress=lambda steps: show(f"{steps:,} steps"),
            **settings,
        )
    training, endings = agent.training, format_endings(agent.definition)
    rules = format_rule_lines(build_sketch_rules(agent.definition))
    if as_json:
        record = {"out": str(out), **asdict(training), "sketch": rules, "endings": endings.splitlines()}
        click.echo(json.dumps(record))
        return
    wins = f"{training.win_count:,} of {training.episode_count:,} episodes won"
    click.echo(f"{out}: {training.step_count:,} steps, {wins}")
    if environments:
        status = "nothing is left to test" if training.is_complete else "stopped at --max-steps"
        click.echo(f"{status}; the last {training.confirmed_step_count:,} steps were predicted correctly")
    click.echo("".join(f"subgoal: {rule}\n" for rule in rules) + endings, nl=False)
