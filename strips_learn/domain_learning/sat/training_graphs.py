"""The preprocessed graphs and subgraphs from which the SAT learner learns."""

from collections.abc import Sequence

from strips_learn.domain_learning import graph_preprocessing
from strips_learn.domain_learning.hypothesis_space import HypothesisSpace
from strips_learn.domain_learning.sat.label_subgraphs import find_largest_subgraph, order_label_groups
from strips_learn.domain_learning.sat.schema_encoding import SchemaEncoding
from strips_learn.domain_learning.sat.symmetry_breaking import break_symmetries
from strips_learn.graph_encoding.graph_index import find_nodes_reaching_initial
from strips_learn.graph_encoding.state_matching import StateMatcher
from strips_learn.grounding.task import ground_task
from strips_learn.model import Model, StateGraph
from strips_learn.state_space.model_validation import Simulation, count_out_degrees
from strips_learn.utils.deadline import Deadline


class TrainingGraphs:
    """Spaces that assume inverse labels get completed graphs: ambiguous nodes merged, reverse edges added.

    `subgraphs` starts with the whole graphs. Subgraph `index` belongs to graph `index % len(graphs)`.
    """

    def __init__(self, graphs: Sequence[StateGraph]):
        self.graphs = graphs
        merges = map(graph_preprocessing.merge_ambiguous_nodes, graphs)
        merged, self._merged_node_indices = zip(*merges, strict=True)
        self.inverse_labels = graph_preprocessing.find_inverse_labels(merged)
        completed = [graph_preprocessing.add_reverse_edges(graph, self.inverse_labels) for graph in merged]
        self.is_reversible = all(len(find_nodes_reaching_initial(g)) == len(g.nodes) for g in completed)
        self._completed_graphs = completed
        self.indices_by_size = sorted(range(len(graphs)), key=lambda index: len(merged[index].nodes))
        groups = order_label_groups(graphs, self.inverse_labels)
        self.labels = [label for group in groups for label in group]
        self.subgraphs = list(graphs)
        self.stages: list[list[int]] = []
        """For increasing label sets, the subgraph indices with the newest labels. Whole graphs come last."""
        for end in range(1, len(groups)):
            subgraphs = [find_largest_subgraph(graph, set().union(*groups[:end])) for graph in graphs]
            newest_labels = set(groups[end - 1])
            indices = [i for i in self.indices_by_size if newest_labels & set(subgraphs[i].labels)]
            if any(len(subgraphs[index].nodes) > 2 for index in indices):
                self.stages.append([len(self.subgraphs) + index for index in indices])
            self.subgraphs += subgraphs
            self._completed_graphs += subgraphs
        self.stages.append(self.indices_by_size)
        self.max_out_degrees = [
            max(max(degrees.values(), default=1) for degrees in count_out_degrees(graph))
            for graph in self.subgraphs
        ]
        """For each subgraph, the maximum number of edges with the same source and label."""
        self._schema_encodings: dict[tuple[HypothesisSpace, bool], SchemaEncoding] = {}
        self.has_goals = any(graph.goals for graph in graphs)

    def get_graph(self, index: int, space: HypothesisSpace) -> StateGraph:
        return (self._completed_graphs if space.assumes_inverse_labels else self.subgraphs)[index]

    def get_schema_encoding(self, space: HypothesisSpace, *, order_parameters: bool = True) -> SchemaEncoding:
        key = space, order_parameters
        if key not in self._schema_encodings:
            inverse = {a: b for a, b in self.inverse_labels.items() if a != b or space.max_parameters > 1}
            self._schema_encodings[key] = SchemaEncoding(space, self.labels, inverse)
            break_symmetries(self._schema_encodings[key], order_parameters=order_parameters)
        return self._schema_encodings[key]

    def restore_model(self, model: Model) -> Model | None:
        """Map `model` from the completed graphs to the original ones. Return None if it does not fit them."""
        instances = []
        parts = zip(self.graphs, self._merged_node_indices, model.instances, strict=True)
        for graph, node_indices, instance in parts:
            if instance.graph is not graph:
                task = ground_task(model.domain, instance.problem)
                simulation = Simulation(task, model.labels)
                known_states = dict(enumerate(task.encode_state(instance.states[n]) for n in node_indices))
                matcher = StateMatcher(graph, count_out_degrees(graph), simulation, known_states, Deadline())
                if (states := matcher.match_states(1)) is None:
                    return None
                instance = simulation.build_instance(graph, states)
            instances.append(instance)
        return Model(model.domain, tuple(instances), model.labels)
