"""A relational graph neural network after Ståhlberg, Bonet and Geffner (KR 2022), with a dueling head.

One pass over a state gives its value and the advantage of each applicable action, so the cost of ranking the
successors does not multiply the size of the state by their number. All aggregation before the read-out is by
maximum, which does not depend on the number of objects.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from strips_learn.neural.encoding import StateEncoding
from strips_learn.neural.signature import Signature

EMBEDDING_SIZE = 32
HEAD_SIZE = 64
LAYER_COUNT = 4


class Batch(NamedTuple):
    """The disjoint union of `state_count` StateEncodings, with the state of each node and action."""

    inputs: Tensor
    multiplicities: Tensor
    edges: Tensor
    actions: Tensor
    features: Tensor
    node_states: Tensor
    action_states: Tensor
    state_count: int


@contextmanager
def use_one_thread() -> Iterator[None]:
    """Disable intra-operator parallelism, which only slows down operations on tensors this small."""
    thread_count = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(thread_count)


def _aggregate_maximum(values: Tensor, indices: Tensor, size: int) -> Tensor:
    """Return for each index below `size` the maximum of zero and of its rows of `values`."""
    result = values.new_zeros(size, values.shape[1])
    return result.scatter_reduce_(0, indices[:, None].expand_as(values), values, "amax")


class _Layer(nn.Module):
    """Each edge type scales and shifts the message of its source. Each node also sees the whole state."""

    def __init__(self, edge_type_count: int):
        super().__init__()
        self.message = nn.Linear(EMBEDDING_SIZE, EMBEDDING_SIZE)
        self.scale = nn.Parameter(torch.randn(edge_type_count, EMBEDDING_SIZE))
        self.shift = nn.Parameter(0.5 * torch.randn(edge_type_count, EMBEDDING_SIZE))
        self.hidden = nn.Linear(2 * EMBEDDING_SIZE, HEAD_SIZE)
        self.context = nn.Linear(EMBEDDING_SIZE, HEAD_SIZE, bias=False)
        self.output = nn.Linear(HEAD_SIZE, EMBEDDING_SIZE)

    def forward(self, embeddings: Tensor, batch: Batch) -> Tensor:
        sources, targets, edge_types = batch.edges
        messages = torch.addcmul(
            self.shift.index_select(0, edge_types),
            self.scale.index_select(0, edge_types),
            self.message(embeddings).index_select(0, sources),
        )
        hidden = self.hidden(
            torch.cat([embeddings, _aggregate_maximum(messages, targets, len(embeddings))], 1)
        )
        context = self.context(_aggregate_maximum(embeddings, batch.node_states, batch.state_count))
        return embeddings + self.output((hidden + context.index_select(0, batch.node_states)).relu_())


class ValueFunction(nn.Module):
    """The network for one domain. It ignores action features other than the sorted `feature_keys`."""

    def __init__(self, signature: Signature, feature_keys: np.ndarray):
        super().__init__()
        self.signature, self.feature_keys = signature, feature_keys
        schema_count = len(signature.schemas)
        self.input = nn.Linear(signature.input_size, EMBEDDING_SIZE)
        nn.init.normal_(self.input.weight, std=0.2)
        self.layers = nn.ModuleList(_Layer(signature.edge_type_count) for _ in range(LAYER_COUNT))
        self.node_value = nn.Sequential(
            nn.Linear(EMBEDDING_SIZE, EMBEDDING_SIZE), nn.ReLU(), nn.Linear(EMBEDDING_SIZE, 1)
        )
        self.argument = nn.Linear(EMBEDDING_SIZE, HEAD_SIZE)
        self.argument_scale = nn.Parameter(torch.randn(schema_count, 1 + signature.max_parameters, HEAD_SIZE))
        self.schema_shift = nn.Parameter(torch.zeros(schema_count, HEAD_SIZE))
        self.feature_shift = nn.Parameter(torch.zeros(len(feature_keys), HEAD_SIZE))
        self.advantage = nn.Sequential(
            nn.ReLU(), nn.Linear(HEAD_SIZE, EMBEDDING_SIZE), nn.ReLU(), nn.Linear(EMBEDDING_SIZE, 1)
        )

    def collate(self, encodings: Sequence[StateEncoding]) -> Batch:
        inputs, multiplicities, edges, actions, features = map(np.concatenate, zip(*encodings, strict=True))
        counts = np.array([list(map(len, encoding)) for encoding in encodings])
        node_states, _, edge_states, action_states, feature_states = (
            np.repeat(np.arange(len(encodings)), column) for column in counts.T
        )
        node_offsets, _, _, action_offsets, _ = (counts.cumsum(axis=0) - counts).T
        edges[:, :2] += node_offsets[edge_states, None]
        actions[:, 1:] += node_offsets[action_states, None]
        features[:, 0] += action_offsets[feature_states]
        keys = features[:, 1].copy()
        features[:, 1] = self.feature_keys.searchsorted(keys)
        features = features[self.feature_keys.searchsorted(keys, "right") > features[:, 1]]
        arrays = (
            inputs.astype(np.float32),
            multiplicities,
            edges.T.copy(),
            actions,
            features.T.copy(),
            node_states,
            action_states,
        )
        device = self.input.weight.device
        return Batch(*(torch.from_numpy(item).to(device) for item in arrays), len(encodings))  # type: ignore

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Return the estimated goal distance of each state, and the advantage of each action."""
        embeddings = self.input(batch.inputs)
        for layer in self.layers:
            embeddings = layer(embeddings, batch)
        node_values = self.node_value(embeddings)[:, 0] * batch.multiplicities
        values = node_values.new_zeros(batch.state_count).index_add_(0, batch.node_states, node_values)
        schemas = batch.actions[:, 0]
        scale = self.argument_scale.index_select(0, schemas)
        arguments = self.argument(embeddings).index_select(0, batch.actions[:, 1:].flatten())
        hidden = (arguments.view_as(scale) * scale).sum(1) + self.schema_shift.index_select(0, schemas)
        hidden.index_add_(0, batch.features[0], self.feature_shift.index_select(0, batch.features[1]))
        return values, self.advantage(hidden)[:, 0]

    @torch.inference_mode()
    def evaluate(self, encodings: Sequence[StateEncoding]) -> tuple[np.ndarray, np.ndarray]:
        """Like `forward`, for one batch of `encodings`."""
        values, advantages = self(self.collate(encodings))
        return values.cpu().numpy(), advantages.cpu().numpy()
