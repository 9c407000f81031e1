from pathlib import Path
from typing import Any
lazy import json

import click

from strips_learn.cli import options, rule_options
lazy from strips_learn.api.value_functions import learn_value_function
lazy from strips_learn.cli.progress import show_status_line


@click.command("learn-value-function")
@rule_options.domain
@rule_options.problems
@options.output_file
@options.time_limit
@click.option("--max-steps", type=click.IntRange(1), metavar="N", help="Gradient steps.  [default: 4000]")
@options.seed
@options.as_json
def command(out: Path, as_json: bool, **settings: Any) -> None:
    """Train a graph neural network that guides plan. Needs the extra neural."""
    with show_status_line("learning:") as show:
        result = learn_value_function(out=out, progress=show, **rule_options.drop_unset_options(**settings))
    if as_json:
        click.echo(json.dumps({name: value for name, value in vars(result).items() if name != "network"}))
        return
    click.echo(f"value function written to {out}")
    click.echo(
        f"training: {result.step_count:,} steps on {result.device} ({result.stopped}), "
        f"states: {result.example_count:,}, problems: {result.problem_count:,}"
    )
    click.echo(
        f"checkpoint: step {result.checkpoint_step:,}, greedily solves {result.solved} of {result.checked} "
        f"{'held-out' if result.is_held_out else 'training'} problems"
    )
