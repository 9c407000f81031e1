"""Options that several commands share."""

from pathlib import Path

import click

PATH = click.Path(path_type=Path, readable=False)
SECONDS = click.FloatRange(0, min_open=True)
METHODS = ("opaque", "arguments", "scenes", "trajectories")
"""The keys of `domain_learning.registry.LEARNERS`, which is too slow to import for `--help`."""

output_file = click.option("--out", type=PATH, required=True, metavar="FILE", help="The file to write.")
output_directory = click.option(
    "--out", type=PATH, required=True, metavar="DIR", help="The directory to write in."
)
time_limit = click.option("--time-limit", type=SECONDS, metavar="S", help="Stop after S seconds.")
seed = click.option(
    "--seed", type=click.IntRange(0), default=0, metavar="N", help="Seed of all random choices."
)
jobs = click.option(
    "--jobs", type=click.IntRange(1), metavar="N", help="Processes to use.  [default: all cores]"
)
method = click.option(
    "--method",
    type=click.Choice(METHODS),
    help="What to learn from.  [default: the richest that the graphs hold]",
)
episodes = click.option(
    "--episodes", is_flag=True, help="The graphs are logs: other actions may have been applicable."
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
