"""The edges of each schema with their arguments, which labels give or the changes of relations determine."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from strips_learn.domain_learning.lifting.alignment import ActionSteps, group_steps
from strips_learn.domain_learning.lifting.groups import StepGroup
from strips_learn.domain_learning.lifting.step_table import StepTable
from strips_learn.domain_learning.scenes.candidate_relations import CandidateRelations, Relation
from strips_learn.errors import InputError
from strips_learn.formats.traces import parse_ground_actions
from strips_learn.model import Domain
from strips_learn.model.trajectory import Trajectory
from strips_learn.utils.bit_matrices import transpose_bitsets
from strips_learn.utils.text import quote_text

MAX_PARAMETERS = 6


@dataclass(frozen=True, eq=False)
class EdgeGroup:
    """The edges of one schema. A row of `terms` holds an edge's parameters, then the constants."""

    label: str
    sources: np.ndarray
    targets: np.ndarray
    terms: np.ndarray
    arity: int

    def add_parameter(self, objects: np.ndarray) -> EdgeGroup:
        return replace(self, terms=np.insert(self.terms, self.arity, objects, axis=1), arity=self.arity + 1)


def group_by_action_signature(relations: CandidateRelations) -> list[EdgeGroup]:
    """Return a group for each action name and arity. The labels must be ground actions."""
    rows = defaultdict(list)
    for index, graph in enumerate(relations.graphs):
        offset, actions = int(relations.node_offsets[index]), parse_ground_actions(graph.labels) or {}
        objects = set(relations.objects[index])
        for label, (_, *arguments) in actions.items():
            if missing := set(arguments) - objects:
                message = f"the label {quote_text(label)} names {min(missing)}, which is in no scene"
                raise InputError(message, graph.name)
        for source, label, target in graph.edges:
            name, *arguments = actions[label]
            terms = relations.encode_terms(index, arguments)
            rows[name, len(arguments)].append((offset + source, offset + target, *terms))
    tables = {key: np.array(rows[key]) for key in sorted(rows)}
    return [EdgeGroup(name, t[:, 0], t[:, 1], t[:, 2:], arity) for (name, arity), t in tables.items()]


def align_by_label(relations: CandidateRelations, complexity: int) -> list[EdgeGroup] | None:
    """Return one group per label. Greedily match observed relations, then derived ones that split nodes."""
    basis: list[Relation] = []
    groups = None
    for relation in relations.get_relations_up_to(complexity):
        if relation.is_static:
            continue
        if relation.name is None:
            if not (pair_count := len(relations.find_indistinguishable_pairs(basis))) and groups:
                break
            if len(relations.find_indistinguishable_pairs([*basis, relation])) == pair_count:
                continue
        aligned = []
        for action in _group_steps(relations, [*basis, relation]):
            group = action.align_largest(np.arange(len(action.steps)), MAX_PARAMETERS)
            if group is None:
                break
            aligned.append(_convert_group(action, group))
        else:
            basis.append(relation)
            groups = aligned
    return groups


def align_by_change_pattern(relations: CandidateRelations) -> list[EdgeGroup] | None:
    """Return one group per label and pattern of changes in the observed relations."""
    basis = [relation for relation in relations.observed_relations if not relation.is_static]
    groups = []
    for action in _group_steps(relations, basis):
        parts = action.align_split(np.arange(len(action.steps)))
        if parts is None or any(part.width - action.given_width > MAX_PARAMETERS for part in parts):
            return None
        groups += [_convert_group(action, part) for part in parts]
    return groups


def _group_steps(relations: CandidateRelations, basis: Sequence[Relation]) -> list[ActionSteps]:
    """Return the edges of each label, as steps over `basis` and the observed static relations."""
    predicates = [*basis, *(relation for relation in relations.observed_relations if relation.is_static)]
    names = [f"r{index:04}" for index in range(len(predicates))]
    trajectories = []
    for index, graph in enumerate(relations.graphs):
        tables = [relations.get_table(relation, index) for relation in predicates]
        atoms = [(name, *objects) for name, table in zip(names, tables, strict=True) for objects in table]
        all_nodes = (1 << len(graph.nodes)) - 1
        columns = [nodes & all_nodes for table in tables for nodes in table.values()]
        states = transpose_bitsets(columns, len(graph.nodes))
        sources, labels, targets = zip(*graph.edges, strict=True) if graph.edges else ((), (), ())
        actions = [(label,) for label in labels]
        trajectories.append(
            Trajectory(graph.name, graph.name, atoms, states, sources, actions, targets, sources)
        )
    argument_types = {name: ("object",) * r.arity for name, r in zip(names, predicates, strict=True)}
    signature = Domain("", argument_types, (), {}, dict.fromkeys(relations.constants, "object"))
    object_types = [dict.fromkeys(objects, "object") for objects in relations.objects]
    return group_steps(StepTable(trajectories, signature, object_types, relations.deadline))


def _convert_group(action: ActionSteps, group: StepGroup) -> EdgeGroup:
    table, arity = action.table, group.width - action.table.constant_count
    terms = np.roll(group.terms, arity, axis=1)
    return EdgeGroup(action.label, table.sources[group.steps], table.targets[group.steps], terms, arity)
