"""The self-contained HTML report on a model. All text from the model is escaped."""

import json
from collections.abc import Iterable, Sequence
from html import escape
from importlib import resources
from typing import Any

from strips_learn.analysis import summary
from strips_learn.formats.plans import format_action, format_literal
from strips_learn.formats.rule_notation import describe_features, format_rule_lines
from strips_learn.grounding.invariants import find_invariants
from strips_learn.model import Cost, Instance, Literal, Model, Schema
from strips_learn.model.rules import Rules
from strips_learn.reports.graph_drawing import draw_graph, get_label_color, select_nodes_to_draw
from strips_learn.utils.grouping import group_by, group_pairs

MAX_STATIC_ATOMS = 500
MAX_LEGEND_ENTRIES = 16


def format_page(model: Model, rules: Rules | None = None) -> str:
    labels = sorted({label for instance in model.instances for label in instance.graph.labels})
    indices = {label: index for index, label in enumerate(labels)}
    drawn = [(instance, select_nodes_to_draw(instance.graph)) for instance in model.instances]
    data = json.dumps([_serialize_nodes(instance, nodes) for instance, nodes in drawn])
    data = data.replace("<", "\\u003c")
    tabs = "".join(f"<button>{escape(instance.graph.name)}</button>" for instance in model.instances)
    invariants = [invariant.text for invariant in find_invariants(model)]
    title = f"Model {escape(model.domain.name)}"
    return f"""<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<link rel="icon" href="data:,"><title>{title}</title><style>{_read_asset("page.css")}</style></head><body>
<h1>{title}</h1>
<p class="note">{escape(summary.describe_cost(Cost.from_domain(model.domain)))}</p>
{f"<p><b>{summary.OBJECT_PER_NODE_WARNING}</b></p>" if summary.has_object_per_node(model) else ""}
<nav>{tabs}</nav>
{"".join(_format_graph_section(model, instance, nodes, indices) for instance, nodes in drawn)}
<h2>Schemas</h2>
<div class="cards">{"".join(_format_schema_card(model, schema) for schema in model.domain.schemas)}</div>
<div class="columns">
<div><h2>Invariants</h2>{_format_list(invariants) or "None was found."}\
{_format_rules_section(model, rules)}</div>
<div><h2>Which predicates affect which</h2>{_format_influence_table(model)}</div>
</div>
{f"<h2>Search</h2>{_format_list(summary.describe_proof(model.proof))}" if model.proof else ""}
<script type="application/json" id="nodes">{data}</script>
<script>{_read_asset("page.js")}</script>
</body></html>
"""


def _read_asset(name: str) -> str:
    return resources.files(__package__).joinpath(name).read_text(encoding="utf-8")


def _format_list(texts: Iterable[str]) -> str:
    items = "".join(f"<li>{escape(text)}</li>" for text in texts)
    return f"<ul>{items}</ul>" if items else ""


def _format_literal_tags(literals: Iterable[Literal]) -> str:
    return " ".join(
        f'<code class="{"yes" if literal.positive else "no"}">{escape(format_literal(literal))}</code>'
        for literal in literals
    )


def _serialize_nodes(instance: Instance, nodes: Sequence[int]) -> list[dict[str, Any]]:
    """Return the data that the page shows for each of `nodes`."""
    graph, indices = instance.graph, {node: index for index, node in enumerate(nodes)}
    unfollowed, self_loops = group_pairs(graph.unfollowed), group_pairs(sorted(graph.self_loops))
    marks = {
        "initial": {graph.initial},
        "goal": graph.goals or (),
        "terminal": graph.terminal,
        "unexpanded": graph.unexpanded,
        "ambiguous": graph.ambiguous,
    }
    return [
        {
            "name": graph.nodes[node],
            "marks": [mark for mark, marked in marks.items() if node in marked],
            "state": sorted(map(format_action, instance.states[node])),
            "edges": [
                (format_action(instance.actions[edge]), graph.nodes[target], indices.get(target))
                for edge in graph.outgoing[node]
                for target in [graph.edges[edge].target]
            ],
            "unfollowed": unfollowed.get(node, []),
            "selfLoops": self_loops.get(node, []),
        }
        for node in nodes
    ]


def _format_graph_section(
    model: Model, instance: Instance, nodes: Sequence[int], indices: dict[str, int]
) -> str:
    graph, problem, fluents = instance.graph, instance.problem, model.domain.fluents
    legend = "".join(
        f'<span><b style="color:{get_label_color(indices[label])}">→</b> {escape(label or "no label")}</span>'
        for label in graph.labels[:MAX_LEGEND_ENTRIES]
    )
    if graph.terminal:
        legend += '<span><i class="terminal"></i> terminal</span>'
    size = f"{len(graph.nodes):,} nodes and {len(graph.edges):,} edges"
    if len(nodes) < len(graph.nodes):
        size += f", of which the {len(nodes):,} nodes nearest to the initial one are drawn"
    static = sorted(atom for atom in problem.init if atom[0] not in fluents)
    remainder = f" and {len(static) - MAX_STATIC_ATOMS:,} more" if len(static) > MAX_STATIC_ATOMS else ""
    typed_objects = group_by(problem.objects, problem.objects.__getitem__)
    details = {
        "Goal": escape(summary.describe_goal(instance)),
        "Objects": "<br>".join(escape(f"{key}: {' '.join(names)}") for key, names in typed_objects.items()),
        "Names": escape(summary.describe_object_names(instance)),
        "Terminal nodes": f"{len(graph.terminal):,}" if graph.terminal else "",
        "Self-loops": f"{len(graph.self_loops):,}" if graph.self_loops else "",
        "Static atoms": _format_literal_tags(map(Literal, static[:MAX_STATIC_ATOMS])) + remainder,
    }
    return f"""<section class="graph"><figure>{draw_graph(graph, nodes, indices)}
<figcaption>{legend}<span><i class="initial"></i> initial</span><span><i class="goal"></i> goal</span>
<p class="note">{size}; {escape(summary.describe_check(graph))}. Click a node.</p></figcaption></figure>
<aside><div class="chosen" aria-live="polite"></div>
{"".join(f"<h4>{name}</h4><p>{text}</p>" for name, text in details.items() if text)}</aside></section>
"""


def _format_schema_card(model: Model, schema: Schema) -> str:
    label = summary.describe_label(model, schema)
    note = f'<p class="note">{escape(label)}</p>' if label else ""
    return (
        f'<div class="card"><h3>{escape(summary.format_schema_header(schema.name, schema.parameters))}</h3>'
        f"{note}"
        f"<dl><dt>if</dt><dd>{_format_literal_tags(schema.preconditions) or 'always'}</dd>"
        f"<dt>then</dt><dd>{_format_literal_tags(schema.effects) or 'nothing'}</dd></dl></div>\n"
    )


def _format_influence_table(model: Model) -> str:
    domain = model.domain
    influences, fluents = summary.find_influences(domain), sorted(domain.fluents)
    rows = []
    for name, type_names in domain.predicates.items():
        schema_names = (", ".join(influences.get((name, fluent), ())) for fluent in fluents)
        cells = "".join(f"<td>{escape(text)}</td>" for text in schema_names)
        note = "" if name in fluents else " static"
        note += f" = {model.definitions[name]}" if name in model.definitions else ""
        head = f"{escape(summary.format_predicate(name, type_names))}<small>{escape(note)}</small>"
        rows.append(f"<tr><th>{head}</th>{cells}</tr>\n")
    header = "".join(f"<th>{escape(name)}</th>" for name in fluents)
    return (
        f'<div class="table"><table><tr><td></td>{header}</tr>\n{"".join(rows)}</table></div>'
        '<p class="note">A cell names the schemas that test its row and change its column.</p>'
    )


def _format_rules_section(model: Model, rules: Rules | None) -> str:
    if rules is None:
        return ""
    meanings = describe_features(rules, model.domain)
    features = "".join(f"<dt>{escape(name)}</dt><dd>{escape(text)}</dd>" for name, text in meanings.items())
    return f"<h2>Rules</h2>{_format_list(format_rule_lines(rules))}<dl>{features}</dl>"
