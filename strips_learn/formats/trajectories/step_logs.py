"""Step logs, with one row a step: their columns, and their division into trajectories."""

import math
from collections.abc import Hashable, Iterable
from dataclasses import replace
from pathlib import Path

from strips_learn.formats.graphs.field_names import normalize_name
from strips_learn.formats.trajectories.builder import AtomIndex, TrajectoryBuilder
from strips_learn.model import Action
from strips_learn.model.trajectory import Trajectory

ROLE_TO_NAMES = {
    "episode": (
        "episode",
        "episode_id",
        "episode_index",
        "plan",
        "plan_id",
        "trace",
        "trace_id",
        "trajectory",
    ),
    "observation": ("observation", "obs", "state"),
    "action": ("action", "action_name", "act", "operator"),
    "next_observation": ("next_observation", "next_obs", "new_obs", "next_state"),
    "reward": ("reward",),
    "terminated": ("terminated", "terminal", "termination", "is_terminal"),
    "done": ("done",),
    "truncated": ("truncated", "truncation"),
    "step": ("step", "t", "time", "timestep", "timestamp", "index", "unnamed_0", ""),
    "names": ("atom", "fluent", "feature", "atom_name", "fluent_name", "feature_name", "observation_name"),
}
"""Each name may also be in the plural."""

MAX_SEPARATE_EPISODES = 1_000
"""Later episodes with the same objects share a trajectory, so that short ones need little memory."""

_NAME_TO_ROLE = {name: role for role, names in ROLE_TO_NAMES.items() for name in names}


def find_role(column_name: str) -> str | None:
    name = normalize_name(column_name)
    return _NAME_TO_ROLE.get(name) or (_NAME_TO_ROLE.get(name.removesuffix("s")) if len(name) > 2 else None)


class StepLog:
    """Collects rows, whose episodes may be interleaved. States are sets of indices in `atom_index`."""

    def __init__(self, path: Path):
        self.path, self.atom_index = path, AtomIndex()
        self._builders: list[TrajectoryBuilder] = []
        self._episode_to_builder: dict[Hashable, TrajectoryBuilder] = {}
        self._objects_to_builder: dict[frozenset[str], TrajectoryBuilder] = {}
        self._last_target: frozenset[int] | None = None
        self._last_builder: TrajectoryBuilder | None = None
        self._endings: list[tuple[TrajectoryBuilder, int, float, bool]] = []
        self._unrewarded_hashes: set[int] = set()
        self._source_hashes: set[int] = set()
        self._min_reward = 0.0

    def add_row(
        self,
        line: int,
        episode: Hashable | None,
        source: frozenset[int],
        action: Action,
        target: frozenset[int],
        reward: float = math.nan,
        is_terminated: bool = False,
        is_done: bool = False,
    ) -> None:
        """Without an `episode`, a row starts one unless it continues from the previous row."""
        if episode is None:
            builder = self._last_builder if source == self._last_target else None
        else:
            builder = self._episode_to_builder.get(episode)
        if builder is None:
            builder = self._episode_to_builder[episode] = self._start_episode(source)
        source_index, target_index = builder.add_state(source), builder.add_state(target)
        builder.add_step(source_index, action, target_index, line)
        self._last_builder, self._last_target = builder, target
        if source_index != target_index:
            self._source_hashes.add(hash(source))
        if is_terminated and not reward > 0:
            self._unrewarded_hashes.add(hash(target))
        if is_terminated or is_done:
            self._endings.append((builder, target_index, reward, is_terminated))
            self._last_target = None
        elif reward < self._min_reward:
            self._min_reward = reward

    def _start_episode(self, state: frozenset[int]) -> TrajectoryBuilder:
        objects = frozenset([name for atom in state for name in self.atom_index.atoms[atom][1:]])
        builder = self._objects_to_builder.get(objects)
        if not builder or builder.atom_count > 16 * len(state) + 512:
            builder = TrajectoryBuilder(
                f"{self.path.stem}-{len(self._builders) + 1}", self.path, self.atom_index
            )
            self._builders.append(builder)
            if len(self._builders) > MAX_SEPARATE_EPISODES:
                self._objects_to_builder[objects] = builder
        return builder

    def build_trajectories(self, constants: Iterable[str] = ()) -> list[Trajectory]:
        """An episode that ends with a positive reward ends in a goal.

        One that is terminated otherwise ends in a dead end, if the log has goals or if its reward is a
        penalty.
        """
        goals: dict[TrajectoryBuilder, set[int]] = {builder: set() for builder in self._builders}
        dead_ends: dict[TrajectoryBuilder, set[int]] = {builder: set() for builder in self._builders}
        has_goals = any(reward > 0 for _, _, reward, _ in self._endings)
        # If the log leaves a state in which an episode terminated, then terminations may be time limits.
        is_final = self._source_hashes.isdisjoint(self._unrewarded_hashes)
        for builder, state, reward, is_terminated in self._endings:
            if reward > 0:
                goals[builder].add(state)
            elif is_terminated and is_final and (has_goals or reward < self._min_reward):
                dead_ends[builder].add(state)
        return [
            replace(
                builder.build_trajectory(),
                constants=tuple(constants),
                goals=frozenset(goals[builder]),
                dead_ends=frozenset(dead_ends[builder] - goals[builder]),
            )
            for builder in self._builders
        ]
