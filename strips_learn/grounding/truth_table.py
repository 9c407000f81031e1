"""A column-oriented instance: for each atom, the bit set of the nodes at which it holds."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from strips_learn.grounding.binding_enumeration import (
    NodeSet,
    Objects,
    build_equality_table,
    build_literal_tests,
    enumerate_bindings,
)
from strips_learn.model import Action, Atom, Domain, Instance, Literal, Model, Problem, Schema
from strips_learn.model.strips import bind_atom
from strips_learn.model.type_hierarchy import group_objects_by_type
from strips_learn.utils.bitsets import build_bitset, build_range_bitset, list_bits
from strips_learn.utils.deadline import Deadline


@dataclass(frozen=True)
class TruthTable:
    """A copy of `source_instance` that can be rewritten in time independent of the number of edges."""

    source_instance: Instance
    objects: Mapping[str, str]
    columns: Mapping[Atom, NodeSet]
    """The nodes at which each static or fluent atom holds. Atoms that never hold are omitted."""
    actions: Mapping[Action, Action]
    """The rewritten form of each ground action of `source_instance`."""

    @classmethod
    def from_instance(cls, instance: Instance, domain: Domain) -> TruthTable:
        nodes: defaultdict[Atom, list[int]] = defaultdict(list)
        for node, state in enumerate(instance.states):
            for atom in state:
                nodes[atom].append(node)
        fluents, all_nodes = domain.fluents, build_range_bitset(0, len(instance.states))
        columns = {atom: all_nodes for atom in instance.problem.init if atom[0] not in fluents}
        columns |= {atom: build_bitset(indices) for atom, indices in nodes.items()}
        actions = {action: action for action in dict.fromkeys(instance.actions)}
        return cls(instance, instance.problem.objects, dict(sorted(columns.items())), actions)

    @cached_property
    def all_nodes(self) -> NodeSet:
        return build_range_bitset(0, len(self.source_instance.states))

    def find_satisfying_nodes(self, literal: Literal) -> NodeSet:
        """Return the nodes at which the ground `literal`, which must not be an equality, holds."""
        nodes = self.columns.get(literal.atom, 0)
        return nodes if literal.positive else self.all_nodes ^ nodes

    def get_objects_of_type(self, domain: Domain, type_name: str) -> list[str]:
        return group_objects_by_type(domain, Problem("", self.objects, frozenset()))[type_name]

    def find_applicable_actions(self, domain: Domain, schema: Schema) -> dict[Action, NodeSet]:
        """Map each ground action of `schema` that applies at some node to those nodes, in sorted order."""
        objects = group_objects_by_type(domain, Problem("", self.objects, frozenset()))
        tables: dict[str, dict[Objects, NodeSet]] = {atom[0]: {} for atom, _ in schema.preconditions}
        for atom, nodes in self.columns.items():
            if atom[0] in tables:
                tables[atom[0]][atom[1:]] = nodes
        tests = build_literal_tests(
            schema, schema.preconditions, {**tables, "=": build_equality_table(objects["object"])}
        )
        choices = [objects[type_name] for _, type_name in schema.parameters]
        bindings = sorted(enumerate_bindings(choices, tests, self.all_nodes, Deadline()))
        return {(schema.name, *arguments): nodes for arguments, nodes in bindings}

    def to_instance(self, domain: Domain) -> Instance:
        """Return the rewritten instance. Its problem has no goal."""
        source, fluents = self.source_instance, domain.fluents
        states: list[list[Atom]] = [[] for _ in source.states]
        for atom, nodes in self.columns.items():
            if atom[0] in fluents:
                for node in list_bits(nodes):
                    states[node].append(atom)
        init = frozenset(atom for atom, nodes in self.columns.items() if nodes >> source.graph.initial & 1)
        return Instance(
            source.graph,
            Problem(source.problem.name, self.objects, init),
            tuple(map(frozenset, states)),
            tuple(map(self.actions.__getitem__, source.actions)),
        )


def build_truth_tables(model: Model) -> list[TruthTable]:
    return [TruthTable.from_instance(instance, model.domain) for instance in model.instances]


def ground_literals(schema: Schema, action: Action, literals: Iterable[Literal]) -> Iterator[Literal]:
    binding = dict(zip(schema.variables, action[1:], strict=True))
    return (Literal(bind_atom(atom, binding), positive) for atom, positive in literals)
