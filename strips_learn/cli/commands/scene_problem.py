from pathlib import Path
lazy import json

import click

from strips_learn.cli import options
lazy from strips_learn.api.scenes import scene_problem


@click.command("scene-problem")
@click.argument("model", type=options.PATH)
@click.argument("start")
@click.argument("goal")
@options.output_file
@click.option(
    "--partial/--whole",
    default=None,
    help="GOAL lists only the atoms to make true, or all true atoms. Default: partial if it is incomplete.",
)
@options.as_json
def command(model: Path, start: str, goal: str, out: Path, partial: bool | None, as_json: bool) -> None:
    """Write the PDDL problem of getting from one scene to another.

    MODEL is the directory that learn-domain wrote from scenes. START and GOAL are JSON scene files, or
    GRAPH@NODE for the scene of a node.
    """
    problem = scene_problem(model, start, goal, out=out, partial=partial)
    counts = {"objects": len(problem.objects), "initial_atoms": len(problem.init), "goals": len(problem.goal)}
    if as_json:
        click.echo(json.dumps({"problem": str(out), **counts}))
    else:
        details = ", ".join(f"{name.replace('_', ' ')}: {count:,}" for name, count in counts.items())
        click.echo(f"problem written to {out} ({details})")
