"""Which runs to start, and with which priority weights.

An initial run searches for a skeleton that solves one graph, or a subgraph with some of the labels. Follow-up
runs try that partial solution on the other graphs of its stage, extend it to the labels of the next stage,
and finally try it on all graphs together.
"""

from collections.abc import Iterator

from strips_learn.domain_learning.hypothesis_space import MAX_BOUNDS, Bounds, HypothesisSpace, restrict_spaces
from strips_learn.domain_learning.sat.cegar import ObjectCounts
from strips_learn.domain_learning.sat.hypothesis_space_table import build_space_table
from strips_learn.domain_learning.sat.object_count_schedule import ObjectCountSchedule
from strips_learn.domain_learning.sat.skeleton_enumeration import PartialSolution, SkeletonEnumerator
from strips_learn.domain_learning.sat.state_count_bounds import find_sufficient_object_count
from strips_learn.domain_learning.sat.training_graphs import TrainingGraphs
from strips_learn.domain_learning.search_config import SearchConfig
from strips_learn.graph_encoding.graph_index import get_graph_index
from strips_learn.model import Model


class Curriculum:
    """Graphs are identified by their index in `training_graphs.subgraphs`."""

    def __init__(self, training_graphs: TrainingGraphs, bounds: Bounds, config: SearchConfig):
        self.training_graphs, self.bounds, self.config = training_graphs, bounds, config
        self._node_counts = [len(graph.nodes) for graph in training_graphs.subgraphs]
        self._max_object_count = bounds.objects or MAX_BOUNDS["objects"]
        self._best_description_lengths: dict[int, int] = {}
        self._stage_to_min_size: dict[int, int] = {}
        self._scheduled_keys: set[tuple[HypothesisSpace, frozenset[int], tuple[int, ...]]] = set()

    def create_initial_runs(self, worker: int, jobs: int) -> Iterator[ObjectCountSchedule]:
        """Workers partition the object counts for whole graphs, and the spaces for subgraphs."""
        graphs, config, empty = self.training_graphs, self.config, PartialSolution()
        first_stage, *later_stages = graphs.stages
        stage_penalty = config.unstaged_penalty if later_stages and not graphs.is_reversible else 1
        are_all_large = self._node_counts[graphs.indices_by_size[0]] > config.large_graph_node_count
        degrees = [len(edges) for edges in graphs.graphs[graphs.indices_by_size[-1]].outgoing]
        table = build_space_table(
            self.bounds,
            is_reversible=graphs.is_reversible,
            label_count=len(graphs.labels),
            has_uneven_degrees=max(degrees) > config.uneven_degree_ratio * max(1, min(degrees)),
        )
        size_penalties = self._compute_graph_size_penalties(graphs.indices_by_size)
        for row, (space, weight) in enumerate(restrict_spaces(table.values(), self.bounds).items()):
            object_penalty = self._compute_object_penalty(space)
            for index, size_penalty in size_penalties.items():
                count = self._compute_min_object_count(space, index)
                count += (worker + row + index - count) % jobs
                run_weight = stage_penalty * weight * size_penalty
                yield self._create_schedule(space, ((index, count),), empty, run_weight, object_penalty, jobs)
            # A space without relations has so few skeletons that a subgraph only reveals the object count.
            uses_stages = space.max_schemas_per_label == 1 and (space.relation_counts or are_all_large)
            if later_stages and uses_stages and row % jobs == worker:
                index = min(first_stage, key=self._compute_graph_size_penalties(first_stage).__getitem__)
                counts = self._compute_initial_object_counts(space, empty, index)
                yield self._create_schedule(space, counts, empty, weight, config.first_stage_object_penalty)

    def create_follow_up_runs(
        self, schedule: ObjectCountSchedule, solution: PartialSolution, model: Model
    ) -> Iterator[ObjectCountSchedule]:
        """Yield the runs that continue `solution`, which `schedule` has found together with `model`."""
        config, space = self.config, schedule.enumerators[0].space
        index, solved = schedule.enumerators[0].object_counts[0][0], dict(solution.object_counts)
        length = solution.skeleton_size + solved[index]
        self._best_description_lengths[index] = min(length, self._best_description_lengths.get(index, length))
        solution, counts_to_weight = self._select_follow_ups(schedule, index, solution, model)
        object_penalty = config.follow_up_object_penalty
        for counts, weight in counts_to_weight.items():
            indices = tuple(index for index, _ in (*solution.object_counts, *counts))
            for variant, penalty in self._enumerate_variants(solution, counts):
                key = space, frozenset(variant.skeleton + variant.types + variant.preconditions), indices
                if key not in self._scheduled_keys:
                    self._scheduled_keys.add(key)
                    yield self._create_schedule(space, counts, variant, penalty * weight, object_penalty)
            if len(counts) > 1:
                # Solving all graphs together from scratch can take longer than all earlier stages.
                run = self._create_schedule(
                    space, counts, solution._replace(preconditions=()), weight, object_penalty
                )
                run.enumerators[0].reference = solution.largest_model
                yield run
        schedule.priority_weight *= config.repeat_penalty

    def _enumerate_variants(
        self, solution: PartialSolution, counts: ObjectCounts
    ) -> Iterator[tuple[PartialSolution, float]]:
        """Yield the parts of `solution` that a run on the graphs of `counts` may assume, with a penalty."""
        yield solution._replace(preconditions=()), 1.0
        yield solution._replace(preconditions=(), types=()), self.config.untyped_penalty
        # Only a graph with long cycles is hard enough to repay a run with preconditions that may be wrong.
        (index, _), graphs = counts[0], self.training_graphs.graphs
        is_next_graph = len(counts) == 1 and solution.object_counts and index < len(graphs)
        if is_next_graph and get_graph_index(graphs[index]).find_long_cycle(graphs[index].initial):
            yield solution, self.config.fixed_domain_penalty

    def _select_follow_ups(
        self, schedule: ObjectCountSchedule, solved_index: int, solution: PartialSolution, model: Model
    ) -> tuple[PartialSolution, dict[ObjectCounts, float]]:
        """Return the solution to continue, and the priority weight of each choice of graphs to try it on."""
        graphs, config, space = self.training_graphs, self.config, schedule.enumerators[0].space
        solved = dict(solution.object_counts)
        node_count = sum(self._node_counts[index] for index in solved)
        overfit_penalty = (config.min_nodes_per_object * sum(solved.values()) / node_count) ** 2
        # A space that is favoured for its first solution is not therefore right more often.
        max_weight = schedule.priority_weight if schedule.is_follow_up else max(1, schedule.priority_weight)

        def compute_weight(min_penalty: float) -> float:
            return min(max_weight, max(overfit_penalty, min_penalty))

        def has_new_labels(index: int) -> bool:
            return not solution.labels.issuperset(graphs.subgraphs[index].labels)

        stage = next(stage for stage, indices in enumerate(graphs.stages) if solved_index in indices)
        if unsolved := [index for index in graphs.stages[stage] if index not in solved]:
            weight = compute_weight(config.min_overfit_penalty)
            return solution, {self._compute_initial_object_counts(space, solution, unsolved[0]): weight}
        if stage + 1 == len(graphs.stages):
            return solution, {solution.object_counts: compute_weight(0)}
        min_counts = dict(solution.min_object_counts)
        min_counts |= {index % len(graphs.graphs): count for index, count in solved.items()}
        solution = solution._replace(
            object_counts=(), min_object_counts=tuple(min_counts.items()), largest_model=None
        )
        size = solution.skeleton_size + _count_precondition_only_parameters(model, solution.labels)
        min_size = self._stage_to_min_size[stage] = min(size, self._stage_to_min_size.get(stage, size))
        weight = compute_weight(config.min_overfit_penalty) * config.excess_size_penalty ** (size - min_size)
        next_indices = [*filter(has_new_labels, graphs.stages[stage + 1])] or graphs.stages[stage + 1]
        return solution, {
            self._compute_initial_object_counts(space, solution, index): weight * size_penalty
            for index, size_penalty in self._compute_graph_size_penalties(next_indices).items()
        }

    def _create_schedule(
        self,
        space: HypothesisSpace,
        object_counts: ObjectCounts,
        solution: PartialSolution,
        weight: float,
        object_penalty: float,
        stride: int = 1,
    ) -> ObjectCountSchedule:
        enumerator = SkeletonEnumerator(self.training_graphs, self.config, space, object_counts, solution)
        max_count, best_lengths = self._max_object_count, self._best_description_lengths
        return ObjectCountSchedule([enumerator], weight, object_penalty, stride, max_count, best_lengths)

    def _compute_initial_object_counts(
        self, space: HypothesisSpace, solution: PartialSolution, index: int
    ) -> ObjectCounts:
        """Assume that a graph needs at least as many objects as its subgraphs and as smaller graphs."""
        sizes = self._node_counts
        counts = [count for solved, count in solution.object_counts if sizes[solved] <= sizes[index]]
        counts.append(dict(solution.min_object_counts).get(index % len(self.training_graphs.graphs), 1))
        graph = self.training_graphs.subgraphs[index]
        if solution.fluents and solution.labels.issuperset(graph.labels):
            counts.append(find_sufficient_object_count(solution.fluents, graph, self._max_object_count))
        return ((index, max(self._compute_min_object_count(space, index), *counts)),)

    def _compute_min_object_count(self, space: HypothesisSpace, index: int) -> int:
        """Return the lowest count at which the edges of one label and source can have distinct arguments."""
        degree, counts = self.training_graphs.max_out_degrees[index], range(1, self._max_object_count + 1)
        schema_count, arity = space.max_schemas_per_label, space.max_parameters
        return next((count for count in counts if schema_count * count**arity >= degree), counts.stop)

    def _compute_object_penalty(self, space: HypothesisSpace) -> float:
        config = self.config
        if space.max_types == 1:
            return config.single_type_object_penalty
        binary_count = min(3, sum(space.function_counts[2:]) + sum(space.relation_counts[2:]))
        return config.base_object_penalty + config.object_penalty_per_binary_predicate * binary_count

    def _compute_graph_size_penalties(self, indices: list[int]) -> dict[int, float]:
        """Penalise the distance from the preferred node count, relative to the best graph with edges."""
        penalties = {}
        for index in indices:
            if self.training_graphs.subgraphs[index].labels:
                ratio = self._node_counts[index] / self.config.preferred_node_count
                penalties[index] = max(ratio, 1 / ratio) ** self.config.graph_size_exponent
        return {index: penalty / min(penalties.values()) for index, penalty in penalties.items()}


def _count_precondition_only_parameters(model: Model, labels: frozenset[str]) -> int:
    """Each such parameter needs a precondition, which the skeleton size does not include."""
    schemas = [schema for schema in model.domain.schemas if model.labels[schema.name] in labels]
    return sum(len(schema.parameters) - len(schema.effect_variables) for schema in schemas)
