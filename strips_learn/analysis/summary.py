"""Descriptions of a model, shared by the terminal and the report."""

from strips_learn.formats.plans import format_literal
from strips_learn.model import Cost, Domain, Instance, Literal, Model, Proof, Schema, StateGraph
from strips_learn.verification.goal_inference import get_goal_status
from strips_learn.verification.object_names import get_renamed_objects

METHOD_DESCRIPTIONS = {
    "opaque": "opaque graphs (nodes and labels only)",
    "arguments": "action arguments in the labels",
    "scenes": "the scenes at the nodes",
}
OBJECT_PER_NODE_WARNING = (
    "This model is not compact: one object stands for each node, and static atoms list the edges. "
    "Every graph has such a model."
)
MAX_GOAL_LITERALS = 12
MAX_OBJECT_NAMES = 40


def format_literals(literals: tuple[Literal, ...]) -> str:
    return " ".join(map(format_literal, literals)) or "none"


def format_schema_header(name: str, parameters: tuple[tuple[str, str], ...]) -> str:
    typed = [term if type_name == "object" else f"{term} - {type_name}" for term, type_name in parameters]
    return format_predicate(name, tuple(typed))


def format_predicate(name: str, type_names: tuple[str, ...]) -> str:
    return f"({' '.join([name, *type_names])})"


def describe_label(model: Model, schema: Schema) -> str | None:
    """Describe the edge label of `schema`, or return None if it equals the schema name."""
    label = model.labels.get(schema.name, "")
    return f"for the label {label!r}" if label and label != schema.name.partition("--")[0] else None


def describe_cost(cost: Cost) -> str:
    return (
        f"{cost.parameters} parameters, changing predicates {cost.fluents}, "
        f"static predicates {cost.statics}, {cost.effects} effects, {cost.preconditions} preconditions"
    )


def has_object_per_node(model: Model) -> bool:
    """Whether `model` only lists the graphs: each state is one atom, about an object that stands for it."""
    return any(len(instance.states) > 2 for instance in model.instances) and all(
        all(len(state) == 1 and len(min(state)) == 2 for state in instance.states)
        and len({min(state)[1] for state in instance.states}) == len(set(instance.states))
        for instance in model.instances
    )


def describe_proof(proof: Proof) -> list[str]:
    """Return lines on the method, the optimality of the result, and its bounds and assumptions."""
    stop_suffixes = {"finished": "", "time limit": "; stopped at the time limit"}
    suffix = stop_suffixes.get(proof.stopped, f"; {proof.stopped}")
    if proof.optimal:
        within = " within the bounds" if proof.bounds else ""
        under = f"{' and' if within else ''} under the assumptions" if proof.assumptions else ""
        lines = [f"optimal{within}{under}{' below' if within or under else ''}{suffix}"]
    else:
        lines = [f"not proved optimal{suffix}"]
    lines.insert(0, f"learned from {METHOD_DESCRIPTIONS.get(proof.method, proof.method)}")
    if proof.unvalidated:
        lines.append(f"not verified on {', '.join(proof.unvalidated)}")
    if proof.bounds:
        lines.append("bounds: " + ", ".join(f"{name} {value}" for name, value in proof.bounds.items()))
    return lines + [f"assumed: {assumption}" for assumption in proof.assumptions]


def describe_check(graph: StateGraph) -> str:
    """Describe what the simulation check establishes for `graph`."""
    if graph.is_complete:
        return "isomorphic to the state graph of its problem"
    checks = ["each followed edge is an applicable action that leads to its target"]
    if len(graph.unexpanded) < len(graph.nodes):
        nodes = "expanded node" if graph.unexpanded else "node"
        checks.append(f"each {nodes} has as many applicable actions of each label as edges")
    if graph.ineffective_labels:
        checks.append("the actions of self-loops change nothing")
    if graph.terminal.difference(graph.goals or ()):
        checks.append("no action leaves a terminal node that is not a goal")
    if graph.unexpanded:
        checks.append("unexpanded nodes may have more actions")
    checks.append(f"nodes{' that are not ambiguous' if graph.ambiguous else ''} are different states")
    return f"isomorphism cannot be tested; {'; '.join(checks)}"


def describe_object_names(instance: Instance) -> str:
    """List the arguments whose PDDL name differs, or return an empty string."""
    pairs = [f"{argument!r} is {name}" for argument, name in get_renamed_objects(instance).items()]
    omitted_count = len(pairs) - MAX_OBJECT_NAMES
    remainder = f" and {omitted_count:,} more in result.json" if omitted_count > 0 else ""
    return ", ".join(pairs[:MAX_OBJECT_NAMES]) + remainder


def describe_goal(instance: Instance) -> str:
    goal = instance.problem.goal
    remainder = f" and {len(goal) - MAX_GOAL_LITERALS} more" if len(goal) > MAX_GOAL_LITERALS else ""
    literals = format_literals(goal[:MAX_GOAL_LITERALS]) + remainder
    consequence = "; the problem has no goal, so plan refuses it until you add one"
    return {
        "unmarked": "none, since the graph has no goal marks" + consequence,
        "unseen": "none, since no node is a goal" + consequence,
        "inexpressible": "none: no conjunction of literals holds in exactly the marked nodes" + consequence,
        "found": literals if goal else "empty: every node is a goal",
    }[get_goal_status(instance)]


def find_influences(domain: Domain) -> dict[tuple[str, str], list[str]]:
    """Return, for each (cause, effect) pair of predicates, the schemas that test one and change the other."""
    influences: dict[tuple[str, str], list[str]] = {}
    for schema in sorted(domain.schemas, key=lambda schema: schema.name):
        for cause in sorted({atom[0] for atom, _ in schema.preconditions} - {"="}):
            for effect in sorted({atom[0] for atom, _ in schema.effects}):
                influences.setdefault((cause, effect), []).append(schema.name)
    return influences
