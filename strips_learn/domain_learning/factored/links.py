"""Links: slots of a schema that share a parameter.

A link forces the atoms that one ground action has in its slots to share an object, so a set of links
partitions the atoms by object. Atoms are numbered consecutively across all graphs.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, islice

import numpy as np

from strips_learn.domain_learning.factored.ground_model import GroundModel
from strips_learn.factoring.ground_actions import Slot, group_equal_slots
from strips_learn.factoring.quotients import Partition, find_components
from strips_learn.utils.deadline import Deadline

MIN_OBJECTS_OF_STRONG_LINK = 4
"""With fewer objects, a link to a precondition may be a static relation that happens to be one-to-one."""


@dataclass(frozen=True, eq=False)
class Link:
    schema_index: int
    slot_indices: tuple[int, ...]
    slots: Sequence[Slot]
    atoms: np.ndarray
    """The atom in each slot (row) of each ground action (column), or -1 for None."""

    @cached_property
    def predicates(self) -> frozenset[int]:
        return frozenset(slot.predicate for slot in self.slots)

    @property
    def links_effects(self) -> bool:
        return all(slot.is_effect for slot in self.slots)

    @cached_property
    def atom_pairs(self) -> np.ndarray:
        """Two rows of the atoms that must share an object."""
        pairs = np.concatenate([np.array(rows) for rows in combinations(self.atoms, 2)], axis=1)
        return pairs[:, (pairs >= 0).all(axis=0)]

    @cached_property
    def representatives(self) -> np.ndarray:
        """One atom of each connected component of `atom_pairs`."""
        objects = find_components(self.atoms.max() + 1, *self.atom_pairs)
        return self.atom_pairs[0, np.unique(objects[self.atom_pairs[0]], return_index=True)[1]]

    @cached_property
    def is_partial_injection(self) -> bool:
        """Whether an added atom and a precondition that is sometimes None correspond one-to-one."""
        if len(self.slots) != 2 or not (self.slots[0].is_effect and self.slots[0].value):
            return False
        pairs = np.unique(self.atom_pairs, axis=1)
        return self.atoms[1].min() < 0 and all(len(np.unique(row)) == len(row) for row in pairs)

    def holds_in(self, objects: Partition) -> bool:
        return bool((objects[self.atom_pairs[0]] == objects[self.atom_pairs[1]]).all())

    def is_distinguished_by(self, objects: Partition) -> bool:
        """Whether `objects` keeps the components of the link apart."""
        return len(np.unique(objects[self.representatives])) == len(self.representatives)


def collect_predicates(links: Iterable[Link]) -> frozenset[int]:
    return frozenset().union(*(link.predicates for link in links))


class LinkSearch:
    """Finds the sets of links that may each describe one type of object."""

    def __init__(self, model: GroundModel):
        self._model = model
        self._atom_counts = [len(table.columns) for table in model.tables]
        self.atom_graphs = np.repeat(np.arange(len(model.tables)), self._atom_counts)
        self.atom_predicates = np.array([index for table in model.tables for index in table.atom_predicates])

    def find_link_sets(self, max_count: int, deadline: Deadline) -> list[list[Link]]:
        """Return maximal compatible sets of the links with strong evidence, and of those with any."""
        links = [link for link in self._iterate_links() if link.atom_pairs.size]
        plausible = [link for link in links if self._count_objects(link) > 1 or self._is_selector(link)]
        plausible.sort(key=self._count_objects, reverse=True)
        link_sets = []
        for candidates in (plausible, list(filter(self._is_strong, plausible))):
            for members in islice(self._iterate_link_sets(candidates, deadline), max_count):
                objects, predicates = self.unify_atoms(members), collect_predicates(members)
                implied = [link for link in links if link.predicates <= predicates and link.holds_in(objects)]
                if implied not in link_sets:
                    link_sets.append(implied)
        return link_sets[:max_count]

    def unify_atoms(self, links: Iterable[Link]) -> Partition:
        """Return the object of each atom."""
        pairs = np.concatenate([np.zeros((2, 0), np.int64), *(link.atom_pairs for link in links)], axis=1)
        return find_components(len(self.atom_graphs), *pairs)

    def _iterate_link_sets(self, links: list[Link], deadline: Deadline) -> Iterator[list[Link]]:
        seeds = links
        while seeds:
            deadline.check("finding arguments")
            members = self._grow_link_set(seeds[0], links)
            unsupported = [link for link in members if not self._is_supported(link, members)]
            if not unsupported:
                yield members
            links = [link for link in links if link not in unsupported]
            seeds = [link for link in seeds if link not in (unsupported or members)]

    def _iterate_links(self) -> Iterator[Link]:
        """Equal slots are filled in no particular order, so a link has all of them or none."""
        offsets = np.cumsum([0, *self._atom_counts[:-1]]).tolist()
        for schema_index, schema in enumerate(self._model.schemas):
            rows = [
                [-1 if atom is None else offset + atom for atom in action]
                for offset, actions in zip(offsets, schema.actions, strict=True)
                for action in actions
            ]
            atoms, groups = np.array(rows, np.int64).T, group_equal_slots(schema.slots)
            for indices in (*groups, *(first + second for first, second in combinations(groups, 2))):
                if len(indices) > 1:
                    yield Link(
                        schema_index, indices, [schema.slots[i] for i in indices], atoms[list(indices)]
                    )

    def _count_objects(self, link: Link) -> int:
        """Return the most components of `link` in one graph. A single one is no evidence for the link."""
        return int(np.bincount(self.atom_graphs[link.representatives]).max())

    def _covers_predicates(self, atoms: np.ndarray, predicates: Iterable[int]) -> bool:
        return bool(np.isin(np.flatnonzero(np.isin(self.atom_predicates, [*predicates])), atoms).all())

    def _is_selector(self, link: Link) -> bool:
        """Whether the second predicate is a property of some atoms of the first, as a lock is of a cell."""
        return link.is_partial_injection and self._covers_predicates(link.atoms[1], [link.slots[1].predicate])

    def _is_strong(self, link: Link) -> bool:
        return (
            link.links_effects
            or self._count_objects(link) >= MIN_OBJECTS_OF_STRONG_LINK
            or self._is_selector(link)
        )

    def _is_supported(self, link: Link, links: Sequence[Link]) -> bool:
        """Whether `link` is strong, or it and its peers in `links` relate all objects of its predicates.

        Here two atoms have one object if the links between effects say so.
        """
        atoms = np.concatenate([peer.atoms.ravel() for peer in links if peer.predicates == link.predicates])
        objects = self.unify_atoms(peer for peer in links if peer.links_effects)
        related = np.flatnonzero(np.isin(objects, objects[atoms[atoms >= 0]]))
        return self._is_strong(link) or self._covers_predicates(related, link.predicates)

    def _grow_link_set(self, seed: Link, links: Sequence[Link]) -> list[Link]:
        """Add each link that shares a predicate with the set and merges no two objects of any member."""
        members, remaining = [seed], [link for link in links if link is not seed]
        while link := next(
            (item for item in remaining if item.predicates & collect_predicates(members)), None
        ):
            remaining.remove(link)
            objects = self.unify_atoms([*members, link])
            if all(member.is_distinguished_by(objects) for member in (*members, link)):
                members.append(link)
        return members
