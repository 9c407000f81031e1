"""The arguments and options that the commands for rules share."""

import click

from strips_learn.cli.options import PATH

domain = click.argument("domain", type=PATH)
problems = click.argument("problems", type=PATH, nargs=-1, required=True, metavar="PROBLEM...")
max_states = click.option(
    "--max-states",
    type=click.IntRange(1),
    metavar="N",
    help="Expand no problem beyond N states.  [default: 20000]",
)
max_complexity = click.option(
    "--max-complexity",
    type=click.IntRange(1, 40),
    metavar="N",
    help="Use no feature of a complexity above N.  [default: 16]",
)


def drop_unset_options(**settings: object) -> dict:
    """Return the `settings` that are not None, so that the API's defaults apply to the others."""
    return {name: value for name, value in settings.items() if value is not None}
