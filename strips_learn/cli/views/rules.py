"""Rules, and what is known about them, for the terminal and as JSON."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from strips_learn.errors import Status
from strips_learn.formats.rule_notation import describe_features, format_rule_lines
from strips_learn.model.goal_rules import GoalRules
from strips_learn.policy_learning.results import CheckResult, GoalRuleResult, ProblemOutcome, SketchResult


def summarize_rules(result: SketchResult | GoalRuleResult | CheckResult) -> dict[str, Any]:
    if isinstance(result.rules, GoalRules):
        counts = {name: len(items) for name, items in vars(result.rules).items()}
        return {**counts, "rule_count": len(result.rules), "terminates": result.terminates}
    rules, meanings = result.rules, describe_features(result.rules, result.domain)
    return {
        "features": [
            {
                "name": name,
                "expression": str(feature),
                "complexity": feature.complexity,
                "meaning": meanings[name],
            }
            for name, feature in zip(rules.names, rules.features, strict=True)
        ],
        "rules": format_rule_lines(rules),
        "feature_count": len(rules.features),
        "rule_count": len(rules.rules),
        "complexity": rules.complexity,
        "terminates": result.terminates,
    }


def show_rules(result: SketchResult | GoalRuleResult | CheckResult) -> None:
    summary = summarize_rules(result)
    if isinstance(result.rules, GoalRules):
        template = "goal orderings: {orderings}, eager rules: {eager_rules}, macro rules: {macro_rules}"
        click.echo(template.format_map(summary))
        click.echo("termination: guaranteed for all problems by goal serialization")
        return
    click.echo(f"features (total complexity {summary['complexity']}):")
    for feature in summary["features"]:
        click.echo(f"  {feature['name']}: {feature['meaning']}")
        click.echo(f"  {' ' * len(feature['name'])}  {feature['expression']}")
    click.echo("rules (a feature that no effect mentions keeps its value):")
    for number, line in enumerate(summary["rules"], 1):
        click.echo(f"  {number}. {line}")


def show_sketch_result(result: SketchResult | GoalRuleResult, out: Path, as_json: bool) -> None:
    if as_json:
        fields = {name: value for name, value in vars(result).items() if name not in ("rules", "domain")}
        click.echo(json.dumps({**summarize_rules(result), **fields}))
        return
    if isinstance(result, GoalRuleResult):
        click.echo(f"goal rules written to {out}")
        show_rules(result)
        click.echo(f"largest problems solved: {len(result.solved)} of {len(result.checked)}")
        return
    click.echo(f"{f'sketch of width {result.width}' if result.width else 'policy'} written to {out}")
    show_rules(result)
    unproved = "not proved; the rules have no cycle in the problems checked"
    click.echo(f"termination: {'proved for all problems by Sieve' if result.terminates else unproved}")
    pool = f"a pool of {result.pool_size:,} features of complexity up to {result.pool_bound}"
    qualifier = " with that proof" if result.terminates else ""
    click.echo(f"simplest{qualifier}: {'yes' if result.simplest else 'not proved'}, over {pool}")
    click.echo(f"problems checked: {len(result.checked):,}, with {result.states:,} states")
    click.echo(f"trained on: {_abbreviate_names(result.trained_on)}")
    for reason, names in result.skipped.items():
        click.echo(f"left out, {reason}: {_abbreviate_names(names)}")


def show_check_result(result: CheckResult, as_json: bool) -> None:
    if as_json:
        outcomes = list(map(asdict, result.outcomes))
        fields = {"passed": result.passed, "unproven": result.unproven_rules, "problems": outcomes}
        click.echo(json.dumps({**summarize_rules(result), **fields}))
        return
    show_rules(result)
    cycle = ", ".join(map(str, result.unproven_rules))
    unproved = f"not proved; Sieve leaves a cycle of these rules: {cycle}"
    is_sketch = not isinstance(result.rules, GoalRules)
    if is_sketch:
        click.echo(f"termination: {'proved for all problems by Sieve' if result.terminates else unproved}")
    for outcome in result.outcomes:
        click.echo(_describe_outcome(outcome) if is_sketch else f"{outcome.problem}: {outcome.status}")
    if result.status is Status.UNDECIDED:
        click.echo("undecided: no problem has a plan, so the rules were not tested")


def _describe_outcome(outcome: ProblemOutcome) -> str:
    width = "" if outcome.width is None else f" at width {outcome.width}"
    extent = "too many states: one run" if outcome.states is None else f"{outcome.states:,} states"
    return "\n  ".join([f"{outcome.problem}: {outcome.status}{width} ({extent})", *outcome.counterexample])


def _abbreviate_names(names: Sequence[str]) -> str:
    return ", ".join(names[:3]) + (f" and {len(names) - 3:,} more" if len(names) > 3 else "")
