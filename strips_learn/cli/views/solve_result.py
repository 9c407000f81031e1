"""The result of `solve`, as text and as JSON."""

from typing import Any

import click

from strips_learn.api.pipeline import SolveResult
from strips_learn.cli.views.model import print_section, show_model, summarize_model
from strips_learn.cli.views.rules import summarize_rules
from strips_learn.formats.plans import format_action

MAX_STEPS_SHOWN = 40


def show_solve_result(result: SolveResult) -> None:
    show_model(result.model)
    if result.rules:
        summary, width = summarize_rules(result.rules), result.rules.width
        features = [f"{feature['name']}: {feature['meaning']}" for feature in summary["features"]]
        proof = (
            "proved for all problems" if result.rules.terminates else "checked on the training problems only"
        )
        title = f"Sketch of width {width}" if width else "Policy"
        print_section(title, [*summary["rules"], *features, f"termination: {proof}"])
    actions = list(map(format_action, result.plan[:MAX_STEPS_SHOWN]))
    column_width = max(map(len, actions), default=0)
    lines = [
        f"{action:{column_width}}  {source} --{label}--> {target}"
        for action, (source, label, target) in zip(actions, result.path, strict=False)
    ]
    if len(result.plan) > MAX_STEPS_SHOWN:
        lines.append(f"and {len(result.plan) - MAX_STEPS_SHOWN:,} more")
    ending = "replayed in the simulator, where it reaches" if result.replayed else "followed in the graph to"
    lines.append(f"length {len(result.plan):,}, found by {result.search}, {ending} a goal")
    if result.goal_rule:
        lines.append(f"goals: {result.goal_rule}")
    print_section(f"Plan for {result.target.graph.name}", lines)
    for note in result.notes:
        click.echo(f"note: {note}")


def summarize_solve_result(result: SolveResult) -> dict[str, Any]:
    return {
        "target": result.target.graph.name,
        "length": len(result.plan),
        "search": result.search,
        "replayed": result.replayed,
        "goal_rule": result.goal_rule,
        "plan": list(map(format_action, result.plan)),
        "path": [dict(zip(("source", "label", "target"), step, strict=True)) for step in result.path],
        "model": summarize_model(result.model),
        "rules": result.rules and summarize_rules(result.rules),
        "notes": result.notes,
        "seconds": result.seconds,
        "files": list(map(str, result.files)),
    }
