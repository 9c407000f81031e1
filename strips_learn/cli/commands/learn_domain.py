from collections.abc import Callable
from pathlib import Path
from typing import Any
lazy import json

import click

from strips_learn.cli import options
lazy from strips_learn.api.domains import learn_domain
lazy from strips_learn.cli.progress import show_status_line
lazy from strips_learn.cli.views.model import show_model, summarize_model
lazy from strips_learn.cli.views.trajectories import show_trajectory_model
lazy from strips_learn.domain_learning.hypothesis_space import Bounds
lazy from strips_learn.formats.results import list_model_files
lazy from strips_learn.model.trajectory import TrajectoryProof

BOUND_DESCRIPTIONS = {
    "objects": "objects of a type in a graph",
    "types": "types",
    "parameters": "parameters of a schema",
    "predicates": "changing predicates",
    "arity": "arguments of a changing predicate",
    "effects": "effects of a schema",
    "statics": "arguments over the static preconditions of a schema",
    "schemas": "schemas for a label",
}


def add_bound_options(function: Callable[..., None]) -> Callable[..., None]:
    for name, description in reversed(BOUND_DESCRIPTIONS.items()):
        option = click.option(f"--max-{name}", name, type=int, metavar="N", help=f"At most N {description}.")
        function = option(function)
    return function


@click.command("learn-domain")
@click.argument("graphs", nargs=-1, required=True, type=options.PATH, metavar="GRAPH|TRAJECTORY...")
@options.output_directory
@click.option(
    "--signature",
    type=options.PATH,
    metavar="DOMAIN",
    help="For trajectories: keep the name, types, constants, predicates and action headers of this domain.",
)
@click.option(
    "--name", metavar="NAME", help="The name of the domain.  [default: the signature's, or learned]"
)
@click.option(
    "--names-only", is_flag=True, help="For trajectories: ignore logged arguments and action headers."
)
@click.option(
    "--validate",
    multiple=True,
    type=options.PATH,
    metavar="GRAPH",
    help="Test the domain on this graph, and learn from it too if the test fails. May be repeated.",
)
@options.time_limit
@click.option("--engine", type=click.Choice(["sat", "asp"]), default="sat", show_default=True)
@click.option(
    "--asp-rules", multiple=True, type=options.PATH, metavar="FILE", help="Add to the ASP encoding."
)
@options.method
@options.episodes
@click.option("--prove", is_flag=True, help="Prove the cost optimal under fewer assumptions, however slowly.")
@add_bound_options
@options.jobs
@options.seed
@options.as_json
def command(graphs: tuple[Path, ...], out: Path, as_json: bool, **settings: Any) -> None:
    """Learn the most compact STRIPS domain that generates state graphs, or a domain from trajectories.

    Writes domain.pddl, a problem for each GRAPH and result.json. It stops by itself; at the time limit or on
    Ctrl-C it writes the best model so far.
    """
    bounds = Bounds(**{name: settings.pop(name) for name in BOUND_DESCRIPTIONS})
    with show_status_line("learning:") as show:
        model = learn_domain(graphs, out=out, bounds=bounds, progress=show, **settings)
    if as_json:
        click.echo(json.dumps(summarize_model(model)))
    else:
        (show_trajectory_model if isinstance(model.proof, TrajectoryProof) else show_model)(model)
        file_names = list_model_files([instance.graph for instance in model.instances])
        if isinstance(model.proof, TrajectoryProof) and len(file_names) > 5:
            file_names[1:-1] = [f"{len(model.instances)} problems"]
        click.echo(f"wrote {', '.join(file_names)} in {out}")
