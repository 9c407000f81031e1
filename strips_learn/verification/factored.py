"""Finding an instance of a given domain from the state variables of an opaque graph.

Each fluent predicate gets the atoms of a family whose changes fit its effects. The schemas are then grounded
over those atoms, and unifying their arguments gives the objects. The search never refutes.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from strips_learn.factoring.families import Extension, Family, LabelSet
from strips_learn.factoring.finder import FamilyFinder
from strips_learn.factoring.ground_actions import AtomTable, SchemaGrounder, Slot
from strips_learn.factoring.instantiation import Instantiation, list_slots
from strips_learn.factoring.quotients import ArrayGraph, is_factorable
from strips_learn.factoring.resources import derive_balances, derive_resources
from strips_learn.factoring.selection import Role, Selector
from strips_learn.model import Domain, Instance, StateGraph
from strips_learn.state_space.model_validation import find_instance_violation
from strips_learn.utils.deadline import Deadline

MAX_SELECTION_COUNT = 30
MAX_ATOM_COUNT = 2000
"""The most atoms of a family that is tried for a predicate."""
MAX_RESOURCE_ATOM_COUNT = 200
"""The most atoms of a family whose resources are tried."""
MAX_EQUAL_SLOTS = 3
"""The most literals of one predicate and sign in a schema. Grounding tries all their permutations."""


def find_factored_instances(
    domain: Domain, labels: Mapping[str, str], graph: StateGraph, deadline: Deadline
) -> Iterator[Instance]:
    """Yield instances that pass the simulation check. `labels` gives the edge label of each schema."""
    fluents = sorted(domain.fluents)
    schema_slots = [[slot for slot, _ in list_slots(schema, fluents)] for schema in domain.schemas]
    schema_labels = [labels[schema.name] for schema in domain.schemas]
    if (
        domain.constants
        or not is_factorable(graph)
        or len(set(schema_labels)) < len(schema_labels)
        or not set(graph.labels) <= set(schema_labels)
        or any(slots.count(slot) > MAX_EQUAL_SLOTS for slots in schema_slots for slot in slots)
    ):
        return
    signatures = [_EffectSignature(schema_slots, index) for index in range(len(fluents))]
    roles = [Role(signature.labels, index + 1) for index, signature in enumerate(signatures)]
    finder = FamilyFinder(ArrayGraph.from_state_graph(graph, schema_labels), deadline)
    families = _find_families(finder, [role.labels for role in roles])
    candidates = {
        role: [signature.find_extensions(families)] for role, signature in zip(roles, signatures, strict=True)
    }
    selector = Selector([len(graph.nodes)], candidates, deadline)
    for role in roles:
        selector.require_role(role)
    for _ in range(MAX_SELECTION_COUNT):
        if not (selection := selector.select()):
            return
        table = AtomTable(graph, [selection[role][0] for role in roles])
        actions = {}
        for schema, slots in zip(domain.schemas, schema_slots, strict=True):
            grounding = SchemaGrounder(table, labels[schema.name], slots, deadline).ground_edges()
            if grounding.unexplained_edge:
                selection = {roles[slot.predicate]: selection[roles[slot.predicate]] for slot in slots}
                break
            actions[schema.name] = grounding.actions
        else:
            unified = Instantiation(domain, fluents, table, actions)
            for instantiation in dict.fromkeys([unified.share_values(), unified]):
                instance = instantiation.build_instance(domain, labels)
                if find_instance_violation(domain, labels, instance) is None:
                    yield instance
                    break
        selector.exclude_alternatives(selection, 0)


def _find_families(finder: FamilyFinder, label_sets: Sequence[LabelSet]) -> list[Family]:
    """Return the families of `label_sets`, their resources, and the empty family."""
    finder.add_families(label_sets)
    families = [
        family
        for labels in finder.restrict_label_sets(label_sets)
        for family in finder.get_families(Role(labels))
        if family.atom_count <= MAX_ATOM_COUNT
    ]
    resources = [
        derive_resources(family, label)
        for family in families
        if family.atom_count <= MAX_RESOURCE_ATOM_COUNT
        for label in sorted(family.labels)
    ]
    balances = [item.family for labels, item in derive_balances(finder.graph).items() if labels in label_sets]
    return [Family(finder.graph, []), *families, *resources, *balances]


class _EffectSignature:
    """How many atoms of one predicate an edge of each label deletes (row 0) and adds (row 1)."""

    def __init__(self, schema_slots: Sequence[Sequence[Slot]], predicate: int):
        self._min_counts, self._max_counts = np.zeros((2, 2, len(schema_slots)), np.int64)
        for label, slots in enumerate(schema_slots):
            for slot in slots:
                if slot.is_effect and slot.predicate == predicate:
                    is_restorable = not slot.value and Slot(predicate, True, is_effect=True) in slots
                    self._min_counts[int(slot.value), label] += slot.is_guarded and not is_restorable
                    self._max_counts[int(slot.value), label] += 1
        self.labels: LabelSet = frozenset(np.flatnonzero(self._max_counts.any(axis=0)).tolist())

    def find_extensions(self, families: Iterable[Family]) -> list[Extension]:
        """Return the distinct sets of atoms in `families` whose changes fit the signature."""
        deleting, adding = (np.flatnonzero(row).tolist() for row in self._max_counts)
        extensions: dict[bytes, Extension] = {}
        for family in families:
            if family.variables and family.labels.isdisjoint(self.labels):
                continue
            extension, labels = Extension(family, family.find_atoms(adding, deleting)), family.graph.labels
            counts = np.array([extension.count_changes(False), extension.count_changes(True)])
            if ((self._min_counts[:, labels] <= counts) & (counts <= self._max_counts[:, labels])).all():
                extensions.setdefault(extension.key, extension)
        return list(extensions.values())
