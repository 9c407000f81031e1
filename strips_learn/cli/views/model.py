"""A model, as text and as JSON."""

from collections import Counter
from typing import Any

import click

from strips_learn.analysis import summary
from strips_learn.cli.views.graph import describe_graph, summarize_graph
from strips_learn.formats.plans import format_literal
from strips_learn.formats.results import serialize_proof
from strips_learn.grounding.invariants import find_invariants
from strips_learn.model import Cost, Instance, Model
from strips_learn.verification.goal_inference import GoalStatus, get_goal_status


def show_model(model: Model) -> None:
    """Print the predicates, schemas, invariants, graphs, cost and proof status."""
    domain, fluents = model.domain, model.domain.fluents
    predicates = [
        summary.format_predicate(name, types)
        + ("" if name in fluents else "  static")
        + (f"  = {model.definitions[name]}" if name in model.definitions else "")
        for name, types in domain.predicates.items()
    ]
    schemas = []
    for schema in domain.schemas:
        header = summary.format_schema_header(schema.name, schema.parameters)
        label = summary.describe_label(model, schema)
        schemas += [
            f"{header}  {label}" if label else header,
            f"  if    {summary.format_literals(schema.preconditions)}",
            f"  then  {summary.format_literals(schema.effects)}",
        ]
    if summary.has_object_per_node(model):
        click.secho(summary.OBJECT_PER_NODE_WARNING, bold=True)
    print_section("Predicates", predicates)
    print_section("Schemas", schemas)
    print_section("Invariants", [invariant.text for invariant in find_invariants(model)])
    graph_lines = [line for instance in model.instances for line in format_instance_lines(instance)]
    print_section("Graphs", graph_lines)
    cost, proof = Cost.from_domain(domain), model.proof
    lines = [summary.describe_cost(cost)]
    if proof and proof.cost != cost:
        lines.append(f"as searched, before it was made readable: {summary.describe_cost(proof.cost)}")
    print_section("Cost", lines)
    if proof:
        print_section("Search", summary.describe_proof(proof))


def format_instance_lines(instance: Instance) -> list[str]:
    """Describe the graph size, objects, validation and goal of `instance`."""
    counts = Counter(instance.problem.objects.values())
    names = summary.describe_object_names(instance)
    return [
        f"{instance.graph.name}: {describe_graph(instance.graph)}",
        f"  objects: {', '.join(f'{count} {name}' for name, count in sorted(counts.items())) or 'none'}",
        *([f"  names: {names}"] if names else []),
        f"  checked: {summary.describe_check(instance.graph)}",
        f"  goal: {summary.describe_goal(instance)}",
    ]


def print_section(title: str, lines: list[str]) -> None:
    if lines:
        click.secho(title, bold=True)
        click.echo("".join(f"  {line}\n" for line in lines), nl=False)


def summarize_model(model: Model) -> dict[str, Any]:
    """Return the content of `show_model` for JSON. Cost and proof status are also top-level fields."""
    domain, proof = model.domain, model.proof
    cost = Cost.from_domain(domain)._asdict()
    return {
        **cost,
        "method": proof and proof.method,
        "optimal": proof and proof.optimal,
        "object_per_node": summary.has_object_per_node(model),
        "stopped": proof and proof.stopped,
        "cost": cost,
        "proof": serialize_proof(proof),
        "predicates": dict(domain.predicates),
        "definitions": dict(model.definitions),
        "schemas": [
            {
                "name": schema.name,
                "label": model.labels.get(schema.name),
                "parameters": dict(schema.parameters),
                "preconditions": list(map(format_literal, schema.preconditions)),
                "effects": list(map(format_literal, schema.effects)),
            }
            for schema in domain.schemas
        ],
        "invariants": [invariant.text for invariant in find_invariants(model)],
        "graphs": list(map(summarize_instance, model.instances)),
    }


def summarize_instance(instance: Instance) -> dict[str, Any]:
    status = get_goal_status(instance)
    return {
        "name": instance.graph.name,
        **summarize_graph(instance.graph),
        "objects": len(instance.problem.objects),
        "object_names": dict(instance.object_names),
        "isomorphic": instance.graph.is_complete or None,
        "checked": summary.describe_check(instance.graph),
        "goal_status": status,
        "goal": list(map(format_literal, instance.problem.goal)) if status is GoalStatus.FOUND else None,
    }
