import sys
from contextlib import redirect_stdout
from dataclasses import asdict
from pathlib import Path
from typing import Any
lazy import json

import click

from strips_learn.cli import options
lazy from strips_learn.api.agents import evaluate_agent


@click.command("evaluate-agent")
@click.argument("agent", type=options.PATH)
@click.argument("environment")
@click.option(
    "--episodes", type=click.IntRange(1), default=100, show_default=True, metavar="N", help="Run N episodes."
)
@click.option(
    "--max-episode-steps",
    type=click.IntRange(1),
    default=10_000,
    show_default=True,
    metavar="N",
    help="Count an episode as failed after N steps.",
)
@options.seed
@options.time_limit
@options.as_json
def command(agent: Path, environment: str, as_json: bool, **settings: Any) -> None:
    """Run an agent in an environment, and count its wins.

    AGENT is the directory that learn-agent wrote, and ENVIRONMENT is named as for that command.
    """
    with redirect_stdout(sys.stderr):  # an environment may print
        result = evaluate_agent(agent, environment, **settings)
    if as_json:
        click.echo(json.dumps(asdict(result)))
    else:
        click.echo(
            f"won {result.win_count:,} of {result.episode_count:,} episodes; "
            f"mean reward {result.mean_reward:.3g}, "
            f"mean length {result.mean_step_count:.1f}, {result.misprediction_count:,} mispredicted steps"
        )
