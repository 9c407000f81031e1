"""Verification of a domain on a graph whose labels are ground actions.

The labels determine every action, so only the initial state is unknown, and the edges determine most of it.
Every other atom defaults to the value that its first effect changes, or to false. While that admits a
spurious action or gives two nodes the same state, a SAT solver revises the initial values (CEGAR).
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import partial
from itertools import islice

from strips_learn.errors import Refuted, Undecided
from strips_learn.formats.plans import format_action
from strips_learn.formats.schema_names import match_schema_labels
from strips_learn.formats.traces import parse_action
from strips_learn.grounding.binding_enumeration import (
    NodeSet,
    Objects,
    PredicateTable,
    build_equality_table,
    build_literal_tests,
    enumerate_bindings,
    find_changed_nodes,
)
from strips_learn.model import Atom, Domain, Instance, Literal, Problem, Schema, StateGraph
from strips_learn.model.strips import bind_atom, resolve_effects
from strips_learn.model.type_hierarchy import group_objects_by_type
from strips_learn.solvers.sat_formula import FALSE, TRUE, SatLiteral, SatSolver
from strips_learn.utils.bit_matrices import transpose_bitsets
from strips_learn.utils.bitsets import find_lowest_bit, list_bits
from strips_learn.utils.deadline import Deadline
from strips_learn.utils.text import quote_text
from strips_learn.verification.arguments.action_graph import ActionGraph, ActionSignature
from strips_learn.verification.arguments.atom_tracking import AtomTracker

_MAX_CLAUSES_PER_ROUND = 500

type Violations = Iterator[tuple[list[SatLiteral], str]]
"""Clauses that the current initial values falsify, each with a description."""


class RejectedEdge(Refuted):
    """The domain does not permit an edge of the graph, as opposed to permitting one that the graph lacks."""


def verify_with_arguments(
    domain: Domain,
    graph: StateGraph,
    deadline: Deadline,
    labels: Mapping[str, str] | None = None,
    object_names: Mapping[str, str] | None = None,
) -> Instance:
    """Return an instance whose objects are the arguments of the labels. Raise Refuted if there is none.

    `labels` maps each schema to its action name, and `object_names` each argument to its object.
    Raise Undecided if the domain fits only when some edge at an ambiguous node is a self-loop.
    """
    labels, action_graph = labels or match_action_names(domain, graph), ActionGraph(graph, object_names)
    create_search = partial(InitialStateSearch, domain, labels, action_graph, deadline)
    strict_search = create_search()
    try:
        return strict_search.find_instance()
    except Refuted:
        if not graph.ambiguous:
            raise
    states = create_search(allow_self_loops=True).find_instance().states
    graph = action_graph.graph
    index = next(i for i, edge in enumerate(graph.edges) if states[edge.source] == states[edge.target])
    raise Undecided(
        f"the domain fits only if a step such as {graph.describe_edge(index)} changes nothing, "
        "and the data does not say whether it does"
    )


def match_action_names(domain: Domain, graph: StateGraph) -> dict[str, str]:
    """Return for each schema the name that its actions have in the labels of `graph`."""
    return match_schema_labels(domain, {action[0] for action in map(parse_action, graph.labels) if action})


class InitialStateSearch:
    """Construction raises RejectedEdge if no initial state is consistent with the edges."""

    def __init__(
        self,
        domain: Domain,
        labels: Mapping[str, str],
        graph: ActionGraph,
        deadline: Deadline,
        *,
        allow_self_loops: bool = False,
    ):
        self._domain, self._graph, self._deadline = domain, graph, deadline
        self._effective_nodes = list(graph.source_nodes)
        """For each action, the nodes at which it must change the state."""
        for source, action, target in graph.transitions if allow_self_loops else ():
            if target >= 0 and not graph.graph.ambiguous.isdisjoint((source, target)):
                self._effective_nodes[action] &= ~(1 << source)
        self._schemas: dict[ActionSignature, Schema] = {}
        for schema in domain.schemas:
            signature = ActionSignature(label := labels[schema.name], len(schema.parameters))
            if self._schemas.setdefault(signature, schema) is not schema:
                raise Undecided(f"the labels do not say which schema of {quote_text(label)} they mean")
        for (signature, _), label in zip(graph.actions, graph.labels, strict=True):
            if signature not in self._schemas:
                cause = f"no schema with {signature.arity} parameters is named as in the label"
                raise RejectedEdge(f"{cause} {quote_text(label)}")
        self._objects = self._infer_object_types()
        self._type_to_objects = self._group_objects(self._objects)
        tracker = AtomTracker(graph, self._get_action_literals, deadline)
        if tracker.contradiction:
            source, action, _ = tracker.contradiction.transitions[-1]
            edge, atom = graph.describe_action(source, action), format_action(tracker.contradiction.atom)
            raise RejectedEdge(f"{edge} contradicts the other edges on {atom}")
        self._columns, self._default_values = tracker.compute_columns(), tracker.default_values
        self._solver = SatSolver(TRUE, backend="glucose")
        """The variable of an atom is true if its initial value differs from the default."""
        self._solver.add_clause(TRUE)

    def _group_objects(self, objects: Mapping[str, str]) -> dict[str, list[str]]:
        """Return the `objects` and constants that fit "object" and each parameter type, `either` included."""
        groups = group_objects_by_type(self._domain, Problem("", objects, frozenset()))
        type_names = {type_name for schema in self._domain.schemas for _, type_name in schema.parameters}
        return {key: list(dict.fromkeys(groups[key])) for key in ("object", *type_names)}

    def _infer_object_types(self) -> dict[str, str]:
        """Give each object the type that fits the fewest parameter types, including all where it occurs."""
        constants = self._domain.constants
        # One placeholder object for each type. The space keeps its name distinct from the constants.
        placeholders = {f" {type_name}": type_name for type_name in ("object", *self._domain.types)}
        groups = self._group_objects(placeholders)
        compatible = {name: {key for key in groups if name in groups[key]} for name in groups["object"]}
        required: dict[str, set[str]] = defaultdict(set)
        for signature, arguments in self._graph.actions:
            for name, (_, type_name) in zip(arguments, self._schemas[signature].parameters, strict=True):
                required[name].add(type_name)
        objects = {}
        for name in self._graph.objects:
            candidates = [name] if name in constants else placeholders
            if not (candidates := [c for c in candidates if required[name] <= compatible[c]]):
                type_names = " and ".join(sorted(required[name]))
                raise RejectedEdge(f"the object {name} would need the types {type_names}")
            if name not in constants:
                objects[name] = placeholders[min(candidates, key=lambda c: len(compatible[c]))]
        return objects

    def _get_action_literals(self, action: int) -> tuple[list[Literal], list[Literal]]:
        signature, arguments = self._graph.actions[action]
        preconditions, effects = _ground_literals(self._schemas[signature], arguments)
        if any(atom[0] == "=" and (atom[1] == atom[2]) != sign for atom, sign in preconditions):
            raise RejectedEdge(f"{quote_text(self._graph.labels[action])} violates an equality precondition")
        return [literal for literal in preconditions if literal.atom[0] != "="], effects

    def find_instance(self, default_values: Mapping[Atom, bool] = frozendict()) -> Instance:
        """`default_values` are the preferred initial values of atoms that the edges do not determine."""
        defaults = {**self._default_values, **default_values}
        initial_atoms = self._true_by_default = {atom for atom, value in defaults.items() if value}
        solver, fluent_predicates, cause = self._solver, self._domain.fluents, ""
        node_count = len(self._graph.graph.nodes)
        while True:
            self._deadline.check("verifying")
            atom_to_nodes = dict.fromkeys(sorted(initial_atoms), self._graph.all_nodes)
            for atom, columns in self._columns.items():
                atom_to_nodes[atom] = columns.get(atom in initial_atoms, max(columns.values()))
            atom_to_nodes = {atom: nodes for atom, nodes in atom_to_nodes.items() if nodes}
            fluents = [atom for atom in atom_to_nodes if atom[0] in fluent_predicates]
            states = transpose_bitsets([atom_to_nodes[atom] for atom in fluents], node_count)
            violations = list(islice(self._find_violations(atom_to_nodes, states), _MAX_CLAUSES_PER_ROUND))
            if not violations:
                return self._build_instance(atom_to_nodes, fluents, states)
            # Revised values can cause later violations, so the cause is taken from the first round.
            cause = cause or max(violations, key=lambda violation: set(violation[0]) <= {FALSE})[1]
            solver.clauses += [clause for clause, _ in violations]
            if not solver.solve_before(self._deadline, "verifying"):
                raise Refuted(f"no initial state fits: {cause}")
            true_literals = solver.get_true_literals()
            flipped = {atom for atom, variable in solver.key_to_variable.items() if variable in true_literals}
            initial_atoms = self._true_by_default ^ flipped

    def _encode_literal(self, atom: Atom, positive: bool, node: int) -> SatLiteral:
        """Return the SAT literal that is true if `atom` has the value `positive` at `node`."""
        if atom[0] == "=":
            return TRUE if (atom[1] == atom[2]) == positive else FALSE
        values = {nodes >> node & 1 for nodes in self._columns.get(atom, {}).values()}
        if len(values) == 1:
            return TRUE if values.pop() == positive else FALSE
        variable = self._solver.get_variable(atom)
        return -variable if (atom in self._true_by_default) == positive else variable

    def _encode_no_op(self, effects: list[Literal], node: int) -> list[SatLiteral]:
        """Return literals that are all true exactly if `effects` do not change the state of `node`."""
        return [self._encode_literal(atom, sign, node) for atom, sign in resolve_effects(effects).items()]

    def _find_violations(self, atom_to_nodes: Mapping[Atom, NodeSet], states: list[int]) -> Violations:
        tables: dict[str, dict[Objects, NodeSet]] = defaultdict(dict)
        tables["="] = dict(build_equality_table(self._type_to_objects["object"]))
        for atom, nodes in atom_to_nodes.items():
            tables[atom[0]][atom[1:]] = nodes
        for signature in self._schemas:
            yield from self._find_schema_violations(signature, tables)
        for pair in self._graph.find_indistinguishable_pairs(states):
            values = ([self._encode_literal(atom, True, node) for node in pair] for atom in self._columns)
            # If two different literals have the same value, one of them is a constant.
            clause = [-max(value, key=abs) * min(value, key=abs) for value in values if value[0] != value[1]]
            yield clause, f"{self._graph.describe_pair(*pair)} are one state"

    def _find_schema_violations(
        self, signature: ActionSignature, tables: Mapping[str, PredicateTable]
    ) -> Violations:
        """Yield a violation for each action that is applicable without an edge, or is a no-op on an edge."""
        graph, schema = self._graph, self._schemas[signature]
        tests = build_literal_tests(schema, schema.preconditions, tables)
        effect_tests = build_literal_tests(schema, schema.effects, tables)
        domains = [self._type_to_objects[type_name] for _, type_name in schema.parameters]
        actions, scope = graph.action_indices[signature], graph.get_exhaustive_nodes(signature)
        for binding, nodes in enumerate_bindings(domains, tests, scope, self._deadline):
            nodes &= graph.get_exhaustive_nodes(signature, binding)
            if binding in actions:
                nodes &= ~graph.source_nodes[actions[binding]]
            if nodes and (nodes := nodes & find_changed_nodes(effect_tests, binding)):
                node, is_no_op = find_lowest_bit(nodes), self._solver.create_variable()
                preconditions, effects = _ground_literals(schema, binding)
                self._solver.clauses += [(-is_no_op, value) for value in self._encode_no_op(effects, node)]
                clause = [is_no_op, *(-self._encode_literal(*literal, node) for literal in preconditions)]
                action = format_action((schema.name, *binding))
                is_self_loop = graph.self_loops[signature].get(binding, 0) >> node & 1
                evidence = "has a self-loop for it" if is_self_loop else "has no such edge"
                yield clause, f"{action} applies at node {graph.graph.nodes[node]}, which {evidence}"
        for binding, index in actions.items():
            if nodes := self._effective_nodes[index] & ~find_changed_nodes(effect_tests, binding):
                node = find_lowest_bit(nodes)
                no_op = self._encode_no_op(_ground_literals(schema, binding)[1], node)
                yield [-literal for literal in no_op], f"{graph.describe_action(node, index)} changes nothing"

    def _build_instance(
        self, atom_to_nodes: Mapping[Atom, NodeSet], fluents: list[Atom], rows: list[int]
    ) -> Instance:
        graph, label_to_index = self._graph.graph, self._graph.label_to_index
        row_to_state = {row: frozenset(map(fluents.__getitem__, list_bits(row))) for row in set(rows)}
        init = frozenset(atom for atom, nodes in atom_to_nodes.items() if nodes >> graph.initial & 1)
        actions = [(self._schemas[signature].name, *objects) for signature, objects in self._graph.actions]
        edge_actions = tuple([actions[label_to_index[edge.label]] for edge in graph.edges])
        problem, states = Problem(graph.name, self._objects, init), tuple(map(row_to_state.__getitem__, rows))
        return Instance(graph, problem, states, edge_actions, self._graph.object_names)


def _ground_literals(schema: Schema, arguments: Objects) -> tuple[list[Literal], list[Literal]]:
    binding = dict(zip(schema.variables, arguments, strict=True))
    preconditions = [Literal(bind_atom(atom, binding), sign) for atom, sign in schema.preconditions]
    return preconditions, [Literal(bind_atom(atom, binding), sign) for atom, sign in schema.effects]
