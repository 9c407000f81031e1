"""The `score` command."""

from typing import Any
lazy import json

import click

from strips_learn.cli import options
lazy from strips_learn.analysis.scoring import Accuracy, Score
lazy from strips_learn.api.scoring import score

PARTS = ("transitions", "preconditions", "effects")


@click.command("score")
@click.argument("learned", type=options.PATH)
@click.argument("reference", type=options.PATH)
@click.argument("problems", nargs=-1, required=True, type=options.PATH, metavar="PROBLEM...")
@click.option(
    "--walks",
    type=click.IntRange(1),
    default=1,
    show_default=True,
    metavar="N",
    help="Random walks in each problem.",
)
@click.option(
    "--steps", type=click.IntRange(1), default=25, show_default=True, metavar="N", help="Steps of each walk."
)
@click.option(
    "--plan-time-limit",
    type=click.FloatRange(0),
    default=10.0,
    show_default=True,
    metavar="S",
    help="Plan each problem for S seconds; 0 skips planning.",
)
@click.option("--only-learned", is_flag=True, help="Omit the actions that LEARNED gives no effect.")
@options.seed
@options.time_limit
@options.as_json
def command(as_json: bool, **settings: Any) -> None:
    """Compare a learned domain with a reference: precision, recall and problems solved.

    LEARNED is a PDDL domain or a directory that learn-domain wrote. Each PROBLEM is one of REFERENCE.
    """
    result = score(**settings)
    click.echo(json.dumps(summarize_score(result)) if as_json else "\n".join(format_score(result)))


def summarize_score(result: Score) -> dict[str, Any]:
    """Return the JSON fields. `precision` and `recall` are those of transitions."""
    fields: dict[str, Any] = {"solved": result.solved, "false_plans": result.false_plans}
    for part, prefix in zip(PARTS, ("", "precondition_", "effect_"), strict=True):
        accuracy = getattr(result, part)
        fields[f"{prefix}precision"] = accuracy and accuracy.precision
        fields[f"{prefix}recall"] = accuracy and accuracy.recall
        fields[part] = accuracy and {name: counts._asdict() for name, counts in accuracy.actions.items()}
    return fields | {"problems": dict(result.problems), "matched_predicates": dict(result.matched_predicates)}


def format_score(result: Score) -> list[str]:
    def format_row(title: str, accuracy: Accuracy) -> str:
        values = ("-" if value is None else f"{value:.3f}" for value in (accuracy.precision, accuracy.recall))
        return f"{title:<{width}}  {next(values):>9}  {next(values):>6}"

    width = max([len("preconditions"), *(len(name) + 2 for name in result.transitions.actions)])
    lines = [f"{'':<{width}}  precision  recall", format_row("transitions", result.transitions)]
    for name, counts in result.transitions.actions.items():
        if counts.common < max(counts):
            lines.append(format_row(f"  {name}", Accuracy.from_counts({name: counts})))
    if result.has_own_encoding:
        lines.append("the domain has predicates of its own, so only transitions are compared, by verify")
    elif result.preconditions and result.effects:
        lines += [format_row("preconditions", result.preconditions), format_row("effects", result.effects)]
    else:
        lines.append("preconditions and effects are not compared, since the action headers differ")
    if matches := result.matched_predicates.items():
        pairs = ", ".join(
            f"{name} read as {other}" if other else f"{name} ignored" for name, other in matches
        )
        lines.append(f"predicates that the reference lacks: {pairs}")
        lines.append("  verify did not confirm all transitions over the domain's own predicates")
    if outcomes := list(result.problems.values()):
        lines.append(
            f"solved {outcomes.count('solved')} of {len(outcomes)} problems ({result.solved:.0%}), "
            f"false plans {outcomes.count('false plan')} ({result.false_plans:.0%})"
        )
        lines += [f"  {name}: {outcome}" for name, outcome in result.problems.items() if outcome != "solved"]
    return lines
