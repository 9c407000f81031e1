from pathlib import Path
from typing import Any
lazy import json

import click

from strips_learn.cli import options
lazy from strips_learn.api.models import what_if
lazy from strips_learn.cli.views.causal_answer import format_answer_lines, summarize_answer


@click.command("what-if")
@click.argument("model", type=options.PATH)
@click.argument("steps", nargs=-1, metavar="[STEP]...")
@click.option(
    "--set", "settings", multiple=True, metavar="LITERAL", help="Make this true from outside first."
)
@click.option("--instead", type=(int, str), metavar="N STEP", help="Had step N been STEP.")
@click.option("--trace", type=options.PATH, metavar="FILE", help="Begin with the steps of this plan.")
@click.option("--graph", metavar="NAME", help="The graph to ask about.  [default: the first]")
@click.option("--from", "start", metavar="NODE", help="The node to start at.  [default: the initial one]")
@click.option("--problem", type=options.PATH, metavar="FILE", help="Ask about this problem, not a graph.")
@options.as_json
def command(model: Path, steps: tuple[str, ...], as_json: bool, **question: Any) -> None:
    """Ask what holds after some steps, if an atom is set, or had a step been different.

    \b
    MODEL is a directory that learn-domain or solve wrote. A STEP is one of:
      '(move o1 o2)'        a ground action
      pick                  an edge label, where it has one outcome
      'set (not (p1 o2))'   a literal, made true from outside
    """
    answer = what_if(model, steps, **question)
    click.echo(json.dumps(summarize_answer(answer)) if as_json else "\n".join(format_answer_lines(answer)))
