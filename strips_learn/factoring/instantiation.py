"""From ground actions over anonymous atoms to a problem of a domain, by unifying arguments."""

from collections.abc import Mapping, Sequence
from copy import copy
from itertools import count
from typing import Self

import numpy as np

from strips_learn.factoring.ground_actions import AtomTable, GroundAction, Slot
from strips_learn.factoring.quotients import find_components
from strips_learn.factoring.value_sharing import find_shared_values
from strips_learn.model import Action, Atom, Domain, Instance, Problem, Schema
from strips_learn.model.strips import bind_atom
from strips_learn.utils.bitsets import list_bits


def list_slots(schema: Schema, fluents: Sequence[str]) -> list[tuple[Slot, Atom]]:
    """Return the slots of `schema`, effects first, with their atoms. `fluents` numbers the predicates."""
    preconditions = dict.fromkeys((atom, value) for atom, value in schema.preconditions if atom[0] in fluents)
    slots = [
        (Slot(fluents.index(atom[0]), value, True, (atom, not value) in preconditions), atom)
        for atom, value in schema.effects
    ]
    return slots + [
        (Slot(fluents.index(atom[0]), value), atom)
        for atom, value in preconditions
        if (atom, not value) not in schema.effects
    ]


class Instantiation:
    """The most general unifier: two arguments are one object only if a parameter of an action links them.

    Args:
        domain: Its static predicates are ignored.
        fluents: The name of each predicate of `table`.
        actions: For each schema, the ground actions over `list_slots` with the nodes where they apply.
    """

    def __init__(
        self,
        domain: Domain,
        fluents: Sequence[str],
        table: AtomTable,
        actions: Mapping[str, Mapping[GroundAction, int]],
    ):
        self.table, self._fluents, self._actions = table, fluents, actions
        self.objects: dict[str, str] = {}
        """The type of each object."""
        self._names: dict[object, str] = {}
        self._parents = domain.types
        terms = count()
        atom_terms = [
            [next(terms) for _ in domain.predicates[fluents[index]]] for index in table.atom_predicates
        ]
        action_terms: dict[tuple[str, GroundAction], dict[str, int]] = {}
        equations: list[tuple[int, int]] = []
        for schema in domain.schemas:
            slots = list_slots(schema, fluents)
            for action in actions[schema.name]:
                binding = action_terms[schema.name, action] = {name: next(terms) for name in schema.variables}
                for (_, lifted), atom in zip(slots, action, strict=True):
                    if atom is not None:
                        equations += zip(atom_terms[atom], map(binding.__getitem__, lifted[1:]), strict=True)
        roots = find_components(next(terms), *np.array(equations, np.int64).reshape(-1, 2).T).tolist()

        self.atoms: list[Atom] = []
        """The name of each atom of `table`."""
        for index, arguments in zip(table.atom_predicates, atom_terms, strict=True):
            typed = zip(arguments, domain.predicates[fluents[index]], strict=True)
            self.atoms.append(
                (fluents[index], *(self._name_object(roots[term], name) for term, name in typed))
            )
        self.constant_atoms: set[Atom] = set()
        """The fluent atoms outside `table` that hold at every node."""
        self.arguments: dict[str, list[tuple[str, ...]]] = {}
        """For each schema, the objects of each of its actions."""
        for schema in domain.schemas:
            slots = list_slots(schema, fluents)
            self.arguments[schema.name] = [
                self._bind(
                    schema,
                    slots,
                    action,
                    {name: roots[term] for name, term in action_terms[schema.name, action].items()},
                )
                for action in actions[schema.name]
            ]
        self.constant_atoms.difference_update(self.atoms)

    def share_values(self) -> Self:
        """Return a copy in which different variables have the same values, or `self` if none can."""
        actions = [(name, *row) for name, rows in self.arguments.items() for row in rows]
        mapping = find_shared_values(self.objects, [*self.atoms, *sorted(self.constant_atoms)], actions)
        if len(set(mapping.values())) == len(mapping):
            return self
        shared = copy(self)
        shared.objects = {name: self.objects[name] for name in mapping.values()}
        shared.atoms = [bind_atom(atom, mapping) for atom in self.atoms]
        shared.constant_atoms = {bind_atom(atom, mapping) for atom in self.constant_atoms}
        shared.arguments = {
            name: [tuple(map(mapping.__getitem__, row)) for row in rows]
            for name, rows in self.arguments.items()
        }
        return shared

    def _name_object(self, key: object, type_name: str) -> str:
        """Return the object of `key`, and narrow its type to `type_name` if that is a subtype."""
        name = self._names.setdefault(key, f"o{len(self._names) + 1}")
        ancestor = type_name
        while ancestor != self.objects.setdefault(name, type_name) and ancestor in self._parents:
            ancestor = self._parents[ancestor]
        if ancestor == self.objects[name]:
            self.objects[name] = type_name
        return name

    def _bind(
        self,
        schema: Schema,
        slots: Sequence[tuple[Slot, Atom]],
        action: GroundAction,
        roots: Mapping[str, int],
    ) -> tuple[str, ...]:
        """A parameter that no atom binds gets the placeholder object of its type and slots."""
        binding = {}
        for variable, type_name in schema.parameters:
            key: object = roots[variable]
            if key not in self._names:
                key = type_name, frozenset(slot[:2] for slot, lifted in slots if variable in lifted)
            binding[variable] = self._name_object(key, type_name)
        for (slot, lifted), atom in zip(slots, action, strict=True):
            if atom is None and slot.value:
                self.constant_atoms.add(bind_atom(lifted, binding))
        return tuple(binding.values())

    def build_instance(self, domain: Domain, labels: Mapping[str, str]) -> Instance:
        """Return the instance with the fewest static atoms that allow all actions. It is not yet checked."""
        table, graph = self.table, self.table.graph
        static_atoms: set[Atom] = set()
        edge_actions: dict[tuple[int, str, int], Action] = {}
        for schema in domain.schemas:
            effects = [slot for slot, _ in list_slots(schema, self._fluents) if slot.is_effect]
            statics = [a for a, value in schema.preconditions if value and a[0] not in (*self._fluents, "=")]
            rows = zip(self._actions[schema.name].items(), self.arguments[schema.name], strict=True)
            for (action, nodes), arguments in rows:
                binding = dict(zip(schema.variables, arguments, strict=True))
                static_atoms.update(bind_atom(atom, binding) for atom in statics)
                masks = {True: 0, False: 0}
                for slot, atom in zip(effects, action, strict=False):
                    masks[slot.value] |= 0 if atom is None else 1 << atom
                name = (schema.name, *arguments)
                for node in list_bits(nodes):
                    edge_actions[
                        node, labels[schema.name], table.states[node] & ~masks[False] | masks[True]
                    ] = name
        states = tuple(
            frozenset([*map(self.atoms.__getitem__, list_bits(state)), *self.constant_atoms])
            for state in table.states
        )
        problem = Problem(graph.name, dict(self.objects), states[graph.initial] | static_atoms)
        actions = tuple(
            edge_actions[source, label, table.states[target]] for source, label, target in graph.edges
        )
        return Instance(graph, problem, states, actions)
