"""The search for candidate families in the graphs of one domain."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import combinations, islice, permutations

import numpy as np

from strips_learn.factoring import counters
from strips_learn.factoring.alignment import align_components
from strips_learn.factoring.families import Family, FamilyKey, LabelSet
from strips_learn.factoring.folding import Folding, collapse_to_boolean, fold_into_counter, merge_goal_values
from strips_learn.factoring.map_merging import merge_maps
from strips_learn.factoring.products import (
    MAX_FACTOR_COUNT,
    merge_jointly_required,
    split_into_factors,
    split_into_flags,
)
from strips_learn.factoring.quotients import ArrayGraph, Partition, count_blocks, group_rows
from strips_learn.factoring.regions import find_obstacles, split_into_atoms
from strips_learn.factoring.selection import Role, Selector
from strips_learn.factoring.squares import find_squares, remove_false_squares
from strips_learn.utils.deadline import Deadline

MAX_LABEL_SET_COUNT = 400
"""Label sets are tried in order of size, up to this many."""
MAX_REFINEMENT_ROUNDS = 3
MAX_ANCHOR_COUNT = 200
MAX_AGENT_COUNT = 6
MIN_SPLIT_VALUES, MAX_SPLIT_VALUES = 6, 600
"""The sizes of the variables that are split into regions."""

COUNTER_ROLE = 1
"""The number of the role that repeats the counters of a label set, such as a fuel level, so that one can be
selected together with another family of the same labels, such as a position."""

type Context = tuple[Family, ...]


def find_candidates(finders: Sequence[FamilyFinder]) -> dict[Role, list[list[Family]]]:
    """Search all graphs, and return the families of each role that has one in every graph."""
    labels = sorted(frozenset().union(*(finder.labels for finder in finders)))
    subsets = (frozenset(subset) for size in range(len(labels)) for subset in combinations(labels, size + 1))
    label_sets = list(islice(subsets, MAX_LABEL_SET_COUNT))
    informative_sets = [
        subset
        for subset in label_sets
        if any(subset <= finder.labels and finder.is_informative(subset) for finder in finders)
    ]
    for finder in finders:
        for subset in finder.restrict_label_sets(label_sets):
            finder.add_boolean_family(subset)
        finder.add_families(informative_sets)
    roles = [Role(subset, number) for subset in label_sets for number in (0, COUNTER_ROLE)]
    candidates = {role: [finder.get_families(role) for finder in finders] for role in roles}
    return {role: alternatives for role, alternatives in candidates.items() if all(alternatives)}


class FamilyFinder:
    """Generates the families of one graph. Each is a function of the state, but most are not useful."""

    def __init__(self, graph: ArrayGraph, deadline: Deadline):
        self.graph, self._deadline = graph, deadline
        self.labels: LabelSet = frozenset(graph.labels.tolist())
        self._contractions: dict[LabelSet, Partition] = {}
        self._factorizations: dict[FamilyKey, list[Family]] = {}
        self._families: dict[Role, dict[FamilyKey, Family]] = defaultdict(dict)
        self._alignments: dict[LabelSet, list[Family]] = {}
        self._anchor_counts: dict[LabelSet, int] = {}
        """The number of ground actions that guided each alignment."""
        self._aligned_keys: set[FamilyKey] = set()
        """The keys of all alignments so far, so that a replaced one does not return in `_families`."""
        self._region_keys: set[tuple[FamilyKey, int]] = set()
        """The variables that were split, each with the number of ground actions that guided it."""
        self._counter_keys: set[tuple[LabelSet, FamilyKey]] = set()
        self._flags: dict[LabelSet, list[Family]] = {}
        self._positions: dict[LabelSet, Partition] = {}
        """The aligned or folded variable of each reversible label set."""

    def restrict_label_sets(self, label_sets: Iterable[LabelSet]) -> list[LabelSet]:
        """Return the distinct non-empty intersections of `label_sets` with the labels of the graph."""
        return [labels for labels in dict.fromkeys(labels & self.labels for labels in label_sets) if labels]

    def is_informative(self, labels: LabelSet) -> bool:
        """Whether `labels` distinguishes two nodes that its proper subsets together do not."""
        subsets = [self._contract_other_labels(labels - {label}) for label in labels]
        return count_blocks(self._contract_other_labels(labels)) > count_blocks(group_rows(*subsets))

    def get_families(self, role: Role) -> list[Family]:
        """Return the families found so far that exactly the labels of `role` change, most reliable first."""
        if not (labels := role.labels & self.labels):
            return [Family(self.graph, [])]
        families = self._families[Role(labels, role.number)].values()
        if role.number:
            return sorted(families, key=lambda family: family.is_boolean or len(family.variables) == 1)
        return list(
            dict.fromkeys([*self._alignments.get(labels, []), *self._flags.get(labels, []), *families])
        )

    def add_boolean_family(self, labels: LabelSet) -> None:
        """Add the Boolean variable that every edge with one of `labels` changes, if there is one."""
        blocks = self._contract_other_labels(labels)
        if self.graph.find_crossing_edges(blocks)[self.graph.has_labels(labels)].all():
            self._add_family(Role(labels), [collapse_to_boolean(self.graph, blocks)])

    def add_families(self, label_sets: Iterable[LabelSet]) -> None:
        """Add families for `label_sets`, then refine each given the best families of the others."""
        label_sets = self.restrict_label_sets(label_sets)
        for labels in label_sets:
            self._add_unconditional_families(labels)
        for labels in label_sets:
            self._add_flags(labels)
        self._add_merged_maps()
        known_contexts: set[Context] = set()
        for _ in range(MAX_REFINEMENT_ROUNDS):
            candidates = {role: [self.get_families(role)] for role in list(self._families)}
            selection = Selector([self.graph.node_count], candidates, self._deadline).select() or {}
            selected = {role: family for role, (family,) in selection.items()}
            subsets = (subset for size in (1, 2) for subset in combinations(selected.values(), size))
            if not (contexts := [context for context in subsets if context not in known_contexts]):
                break
            known_contexts.update(contexts)
            for labels in label_sets:
                self._refine_families(labels, selected, contexts)

    def _add_unconditional_families(self, labels: LabelSet) -> None:
        blocks, role = self._contract_other_labels(labels), Role(labels)
        self.add_boolean_family(labels)
        self._add_family(role, [blocks])
        self._align_components(labels, None)
        folded = Folding(self.graph, blocks).fold()
        self._add_family(role, [folded])
        positions = self._alignments.get(labels) or self._factorize(labels, [folded])
        if positions and self.graph.is_reversible(labels):
            self._positions[labels] = positions[0].partition
        for family in dict.fromkeys([*self._factorize(labels, [blocks]), *self._alignments.get(labels, [])]):
            self._add_counters(
                labels, [[fold_into_counter(self.graph, values) for values in family.variables]]
            )
        if len(labels) > 1:
            self._add_counters(labels, counters.enumerate_by_squares(self.graph, blocks, self._squares))

    def _add_counters(self, labels: LabelSet, families: Iterable[Sequence[Partition | None]]) -> None:
        """A counter accompanies another family of its `labels` only if they exhaust it, as they do fuel."""
        numbers = (0,) if self.graph.is_reversible(labels) else (0, COUNTER_ROLE)
        for variables in families:
            for number in numbers:
                self._add_family(Role(labels, number), variables)

    def _add_indexed_counters(self, labels: LabelSet) -> None:
        """Add counters with one variable for each value or each variable of a small family."""
        blocks, is_changing = self._contract_other_labels(labels), self.graph.has_labels(labels)
        for family in [family for role in list(self._families) for family in self.get_families(role)]:
            if family.atom_count <= MAX_FACTOR_COUNT and (labels, family.key) not in self._counter_keys:
                self._counter_keys.add((labels, family.key))
                if labels <= family.labels:
                    self._add_counters(labels, counters.enumerate_by_values(family, blocks))
                if 1 < len(family.variables) <= MAX_AGENT_COUNT and family.labels != labels:
                    self._add_counters(
                        labels, counters.enumerate_by_variables(family, is_changing, self._squares)
                    )

    def _add_region_families(
        self, family: Family, others: Sequence[Family], actions: Partition, anchors: Sequence[np.ndarray]
    ) -> None:
        """Split the only variable of `family`. An atom may be where an action applies or is blocked."""
        values, key = family.partition, (family.key, count_blocks(actions))
        if family.atom_count > MAX_SPLIT_VALUES or key in self._region_keys:
            return
        self._region_keys.add(key)
        conditions = [np.bincount(values[nodes], minlength=family.atom_count) > 0 for nodes in anchors]
        for other in others:
            if len(other.variables) == 1 and family.labels < other.labels:
                conditions += list(find_obstacles(self.graph, values, other.partition))
        for atoms in split_into_atoms(self.graph, values, actions, conditions):
            self._families[Role(family.labels)].setdefault(atoms.key, atoms)

    @cached_property
    def _squares(self) -> np.ndarray:
        return remove_false_squares(self.graph, find_squares(self.graph))

    def _add_flags(self, labels: LabelSet) -> None:
        """For irreversible `labels`, take a ground action to be a label and the positions at its source."""
        positions = [
            position
            for moving, position in self._positions.items()
            if moving.isdisjoint(labels) and not any(subset < moving for subset in self._positions)
        ]
        if not positions or self.graph.is_reversible(labels):
            return
        edges = self.graph.select_edges(self.graph.has_labels(labels))
        actions = group_rows(edges.labels, *(position[edges.sources] for position in positions))
        if count_blocks(group_rows(edges.sources, actions)) == len(actions):
            blocks = self._contract_other_labels(labels)
            quotient, edge_map = replace(edges, labels=actions).build_quotient(blocks)
            if (edge_map >= 0).all() and (flags := split_into_flags(quotient)):
                self._flags[labels] = self._factorize(labels, [flag[blocks] for flag in flags])

    def _add_merged_maps(self) -> None:
        """For a symmetric label that has no alignment, assume that one other label moves the agent too."""
        for walking, displacing in permutations(sorted(self.labels), 2):
            if frozenset([walking]) not in self._alignments and self.graph.is_symmetric(walking):
                cells = merge_maps(self.graph, walking, displacing, self._deadline)
                family = Family(self.graph, [] if cells is None else [cells])
                if family.labels == {walking, displacing}:
                    self._families[Role(family.labels)].setdefault(family.key, family)

    def _refine_families(
        self, labels: LabelSet, selected: Mapping[Role, Family], contexts: Sequence[Context]
    ) -> None:
        """Fold given each of `contexts`, and use the ground actions that the `selected` families reveal."""
        blocks, role = self._contract_other_labels(labels), Role(labels)
        others = [family for other_role, family in selected.items() if other_role.labels != labels]
        if not others or count_blocks(blocks) <= 2:
            return
        if role in selected and self.graph.goals:
            self._add_family(
                role, [merge_goal_values(self.graph, values) for values in selected[role].variables]
            )
        large_families = [
            family
            for family in selected.values()
            if len(family.variables) == 1 and family.atom_count >= MIN_SPLIT_VALUES
        ]
        for context in filter(set(others).issuperset, contexts):
            partition = group_rows(*(family.partition for family in context))
            self._add_family(role, [Folding(self.graph, blocks, partition).fold()])
            if selected.get(role) in large_families:
                self._add_counters(labels, counters.enumerate_by_context(self.graph, blocks, partition))
        actions = group_rows(self.graph.labels, *(family.edge_effects for family in others))
        other_actions = np.unique(actions[~self.graph.has_labels(labels)])
        if len(other_actions) > MAX_ANCHOR_COUNT:
            other_actions = other_actions[:0]
        anchors = [self.graph.sources[actions == action] for action in other_actions]
        if selected.get(role) in large_families:
            self._add_region_families(selected[role], others, actions, anchors)
        if role in selected and len(selected[role].variables) == 1:
            self._add_indexed_counters(labels)
        if not anchors:
            return
        is_unresolved = len(labels) > 1 and any(family.labels & labels for family in large_families)
        if labels in self._alignments or (is_unresolved and self.graph.is_reversible(labels)):
            self._realign_components(labels, actions, anchors)
        if role in selected:
            foldings = [Folding(self.graph, values) for values in selected[role].variables]
            self._add_family(role, [folding.merge_anchors(anchors) for folding in foldings])

    def _realign_components(
        self, labels: LabelSet, actions: Partition, anchors: Sequence[np.ndarray]
    ) -> None:
        if len(anchors) == self._anchor_counts.get(labels):
            return
        self._anchor_counts[labels] = len(anchors)
        positions = (values for moving, values in self._positions.items() if moving.isdisjoint(labels))
        self._align_components(labels, actions, next(positions, None))
        if labels in self._alignments:
            self._alignments[labels] = [
                Family(self.graph, merge_jointly_required(family.variables, anchors))
                for family in self._alignments[labels]
            ]

    def _align_components(
        self, labels: LabelSet, actions: Partition | None, context: Partition | None = None
    ) -> None:
        """An alignment replaces the earlier one of `labels`, which was guided by fewer ground actions."""
        blocks = self._contract_other_labels(labels)
        variable = align_components(self.graph, self.graph.has_labels(labels), blocks, actions, context)
        if families := self._factorize(labels, [variable]):
            self._alignments[labels] = families
            self._aligned_keys.update(family.key for family in families)

    def _contract_other_labels(self, labels: LabelSet) -> Partition:
        """Return the finest partition of the nodes that only edges with `labels` cross."""
        self._deadline.check("factoring the graph")
        if labels not in self._contractions:
            self._contractions[labels] = self.graph.contract_edges(~self.graph.has_labels(labels))
        return self._contractions[labels]

    def _add_family(self, role: Role, variables: Sequence[Partition | None]) -> None:
        for family in self._factorize(role.labels, variables):
            if role.number or family.key not in self._aligned_keys:
                self._families[role].setdefault(family.key, family)

    def _factorize(self, labels: LabelSet, variables: Sequence[Partition | None]) -> list[Family]:
        """Return the family of `variables` and, for a single variable, those of its factorizations.

        The result is empty if a variable is None, or if the labels that change them are not `labels`.
        """
        self._deadline.check("factoring the graph")
        family = Family(self.graph, [variable for variable in variables if variable is not None])
        if len(family.variables) < len(variables) or family.labels != labels:
            return []
        if family.key not in self._factorizations:
            families = self._factorizations[family.key] = [family]
            if len(family.variables) == 1 and family.atom_count > 3:
                for factors in split_into_factors(self.graph.build_quotient(family.partition)[0]):
                    families.append(Family(self.graph, [factor[family.partition] for factor in factors]))
        return self._factorizations[family.key]
