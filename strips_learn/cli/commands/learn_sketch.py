from pathlib import Path
from typing import Any

import click

from strips_learn.cli import options, rule_options
lazy from strips_learn.api.rules import learn_sketch
lazy from strips_learn.cli.progress import show_status_line
lazy from strips_learn.cli.views.rules import show_sketch_result


@click.command("learn-sketch")
@rule_options.domain
@rule_options.problems
@click.option(
    "--width",
    type=click.IntRange(0),
    metavar="K",
    help="Learn a sketch of this width.  [default: the best rules of any kind]",
)
@options.output_file
@options.time_limit
@rule_options.max_states
@rule_options.max_complexity
@options.as_json
def command(out: Path, as_json: bool, **settings: Any) -> None:
    """Learn rules that split problems of any size into narrow subproblems."""
    with show_status_line("learning:") as show:
        result = learn_sketch(out=out, progress=show, **rule_options.drop_unset_options(**settings))
    show_sketch_result(result, out, as_json)
