"""From a state and its applicable actions to the arrays that the network reads."""

from array import array
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from strips_learn.model import Action, Atom
from strips_learn.neural.distances import MoveGraph, propagate_roles
from strips_learn.neural.pruned_task import SymmetryPrunedTask
from strips_learn.neural.signature import ABSENT, GoalStatus, Signature, get_constant_predicate
from strips_learn.utils.bitsets import pack_bits
from strips_learn.utils.grouping import group_by

_GROUP_SHIFT = 40
"""A feature key is the number of its group shifted by this many bits, plus its number within the group."""
_HASH_MULTIPLIER = 0x5851F42D4C957F2D


class StateEncoding(NamedTuple):
    """The nodes are the objects, and a padding node that has the nullary atoms and fills argument lists.

    Objects that have no edges and equal inputs would get equal embeddings, so they share one node.
    """

    inputs: np.ndarray
    """For each node: whether it is the padding, its roles, and the roles that it reaches along closures."""
    multiplicities: np.ndarray
    """For each node, the number of its objects."""
    edges: np.ndarray
    """Rows of source, target and edge type."""
    actions: np.ndarray
    """Rows of the schema index and the arguments, with at least one padding node."""
    features: np.ndarray
    """Rows of an index into `actions` and a feature key: the goal status of an effect, or a set of
    objects to which a move leads closer."""


def _hash_rows(columns: Iterable[np.ndarray | int], row_count: int) -> np.ndarray:
    hashes = np.zeros(row_count, np.int64)
    for column in columns:
        hashes = (hashes + column) * _HASH_MULTIPLIER
        hashes ^= hashes >> 32 & 0xFFFFFFFF
    return hashes


def _merge_isolated_objects(inputs: np.ndarray, edges: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return an object of each node, the node of each object, and the number of objects of each node."""
    words = np.zeros((len(inputs), -(-inputs.shape[1] // 64) * 64), bool)
    words[:, : inputs.shape[1]] = inputs
    identities = np.zeros(len(inputs), np.int64)
    identities[edges[:, 0]] = 1 + edges[:, 0]
    hashes = _hash_rows(
        [identities, *np.packbits(words).view(np.int64).reshape(len(inputs), -1).T], len(inputs)
    )
    return np.unique(hashes, return_index=True, return_inverse=True, return_counts=True)[1:]


class StateEncoder:
    """Encodes the states of one task."""

    def __init__(self, signature: Signature, task: SymmetryPrunedTask):
        self._signature, self._task = signature, task
        self._padding = len(task.object_numbers)
        self._schema_indices = {schema.name: index for index, schema in enumerate(signature.schemas)}
        constants = [(get_constant_predicate(name), name) for name in task.domain.constants]
        static_rows = self._build_rows(
            sorted(
                atom
                for atom in chain(task.lifted_task.state.atoms, constants)
                if atom[0] in signature.predicate_to_relation and atom[0] not in signature.fluents
            )
        )
        self._static_roles = np.zeros((self._padding + 1, signature.role_count), bool)
        self._static_edges = self._add_atoms(self._static_roles, self._to_matrix(static_rows))
        self._atom_rows = self._build_rows(task.atoms)

        goal_atoms = task.atoms[: task.goal_count]
        self._goal_predicates = {atom[0] for atom in goal_atoms}
        self._is_fluent_goal = np.array([atom[0] in signature.fluents for atom in goal_atoms], bool)
        self._false_goal_statuses = np.where(
            self._unpack(task.goal_true)[: task.goal_count],
            GoalStatus.FALSE_POSITIVE_GOAL,
            GoalStatus.FALSE_NEGATIVE_GOAL,
        )
        goal_hashes = _hash_rows(self._to_matrix(self._atom_rows)[: task.goal_count].T, task.goal_count)
        self._goal_order = goal_hashes.argsort()
        self._goal_hashes = goal_hashes[self._goal_order]
        self._graphs = {
            key: MoveGraph(task.lifted_task, moves)
            for key, moves in group_by(signature.moves, lambda move: move.graph_key).items()
        }

    def _build_rows(self, atoms: Iterable[Atom]) -> array[int]:
        """Return the first relation and the padded arguments of each atom, in row-major order."""
        rows, signature = array("q"), self._signature
        for predicate, *arguments in atoms:
            rows.append(signature.predicate_to_relation.get(predicate, ABSENT))
            rows.extend(map(self._task.object_numbers.__getitem__, arguments))
            rows.extend([self._padding] * (signature.max_arity - len(arguments)))
        return rows

    def _to_matrix(self, rows: array[int]) -> np.ndarray:
        return np.array(rows, np.int64).reshape(-1, 1 + self._signature.max_arity)

    def _unpack(self, bits: int) -> np.ndarray:
        size = len(self._task.atoms)
        packed = np.frombuffer(pack_bits(bits | 1 << size), np.uint8)
        return np.unpackbits(packed, count=size, bitorder="little").view(bool)

    def _add_atoms(self, roles: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Set the `roles` of the arguments of `rows`, and return the edges between them."""
        arguments, atom_roles = rows[:, 1:], self._signature.roles[rows[:, 0]]
        is_present = atom_roles != ABSENT
        roles[arguments[is_present], atom_roles[is_present]] = True
        edge_types = self._signature.edge_types[rows[:, 0]]
        atoms, sources, targets = positions = (edge_types != ABSENT).nonzero()
        return np.column_stack([arguments[atoms, sources], arguments[atoms, targets], edge_types[positions]])

    def encode(self, state: int, actions: Sequence[Action]) -> StateEncoding:
        """Return the encoding of `state`. `actions` of one schema should be adjacent."""
        signature, task = self._signature, self._task
        self._atom_rows += self._build_rows(task.atoms[len(self._atom_rows) // (1 + signature.max_arity) :])
        rows, is_true = self._to_matrix(self._atom_rows), self._unpack(state)
        closures = [rows[is_true & (rows[:, 0] == relation)] for relation in signature.closure_relations]
        goal_statuses = self._false_goal_statuses + is_true[: task.goal_count]
        rows[: task.goal_count, 0] += goal_statuses
        is_input = np.concatenate([self._is_fluent_goal, is_true[task.goal_count :]])
        roles = self._static_roles.copy()
        edges = np.concatenate([self._static_edges, self._add_atoms(roles, rows[is_input])])
        columns = [np.arange(len(roles))[:, None] == self._padding, roles]
        for atoms in closures:
            columns += [propagate_roles(roles, atoms[:, index], atoms[:, 3 - index]) for index in (1, 2)]

        action_rows = np.full((len(actions), 2 + signature.max_parameters), self._padding)
        features, start = [np.empty((0, 2), np.int64)], 0
        object_sets = self._list_object_sets(roles, edges) if signature.moves else ()
        for name, group in groupby(actions, itemgetter(0)):
            schema_index, instances = self._schema_indices[name], [action[1:] for action in group]
            numbers = np.fromiter(map(task.object_numbers.__getitem__, chain(*instances)), np.int64)
            block = action_rows[start : start + len(instances)]
            block[:, 0] = schema_index
            block[:, 1 : 1 + len(instances[0])] = numbers.reshape(len(instances), len(instances[0]))
            for indices, keys in chain(
                self._find_goal_effects(schema_index, block, goal_statuses),
                self._find_approaches(schema_index, block, object_sets),
            ):
                features.append(np.column_stack([start + indices, keys]))
            start += len(instances)
        inputs = np.concatenate(columns, axis=1)
        representatives, nodes, multiplicities = _merge_isolated_objects(inputs, edges)
        edges[:, :2], action_rows[:, 1:] = nodes[edges[:, :2]], nodes[action_rows[:, 1:]]
        return StateEncoding(
            inputs[representatives], multiplicities, edges, action_rows, np.concatenate(features)
        )

    def _get_column(self, block: np.ndarray, term: str) -> np.ndarray | int:
        return block[:, 1 + int(term[1:])] if term[0] == "?" else self._task.object_numbers[term]

    def _find_goal_effects(
        self, schema_index: int, block: np.ndarray, goal_statuses: np.ndarray
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield, for each effect, the actions of `block` in which it is a goal atom, and their keys."""
        signature = self._signature
        for effect_index, ((predicate, *terms), _) in enumerate(signature.schemas[schema_index].effects):
            if predicate in self._goal_predicates:
                columns = [self._get_column(block, term) for term in terms]
                columns += [self._padding] * (signature.max_arity - len(terms))
                hashes = _hash_rows([signature.predicate_to_relation[predicate], *columns], len(block))
                positions = self._goal_hashes.searchsorted(hashes) % len(self._goal_hashes)
                indices = np.flatnonzero(self._goal_hashes[positions] == hashes)
                first_key = (schema_index << _GROUP_SHIFT) + effect_index * len(GoalStatus)
                yield indices, first_key + goal_statuses[self._goal_order[positions[indices]]]

    def _list_object_sets(self, roles: np.ndarray, edges: np.ndarray) -> tuple[np.ndarray, ...]:
        """Return the keys and members of the sets of objects with a role, or with an edge from one."""
        set_keys, members = np.divmod(np.flatnonzero(roles.T), len(roles))
        edges = edges[~self._signature.is_link_edge[edges[:, 2]]]
        indices, source_roles = roles[edges[:, 0]].nonzero()
        edge_keys = (1 + edges[indices, 2]) * self._signature.role_count + source_roles
        return np.concatenate([set_keys, edge_keys]), np.concatenate([members, edges[indices, 1]])

    def _find_approaches(
        self, schema_index: int, block: np.ndarray, object_sets: tuple[np.ndarray, ...]
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for group, move in enumerate(self._signature.moves, len(self._signature.schemas)):
            if move.schema_index == schema_index:
                edges = np.column_stack(
                    [self._get_column(block, term) for term in (move.source, move.target)]
                )
                indices, set_keys = self._graphs[move.graph_key].find_approaches(edges, *object_sets)
                yield indices, (group << _GROUP_SHIFT) + set_keys
