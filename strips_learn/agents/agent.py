"""The agent: it tracks the state, follows a plan in the learned model, and replans after a misprediction."""

import random
import warnings
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from strips_learn.agents.features import State
from strips_learn.agents.observations import Observation, ObservationEncoder, ObservationFormat, UserEncoder
from strips_learn.agents.planning import Node, StepKey, enumerate_steps, find_plan
from strips_learn.agents.sketch import Sketch
from strips_learn.agents.tracking import reveal_start_cell
from strips_learn.agents.world_model import Ending, Predictor, WorldModel
from strips_learn.errors import InputError

MAX_EXPANSIONS = 200_000
MAX_RETRY_EXPANSIONS = 2_000
"""The limit of further searches in an episode in which one search has failed."""


class AgentWarning(UserWarning):
    """The learned model is incomplete, mispredicts a step, or yields no plan."""


@dataclass(frozen=True)
class TrainingSummary:
    step_count: int
    episode_count: int
    win_count: int
    confirmed_step_count: int
    """The number of final steps that the model predicted before it saw them."""
    is_complete: bool
    """Whether exploration ended because no untested step was within reach."""


@dataclass(frozen=True)
class AgentDefinition:
    """Everything that is stored."""

    observation_format: ObservationFormat
    first_action: int
    """The `start` of the Discrete action space."""
    goal_reward: float
    """The least final reward of a win."""
    model: WorldModel
    sketch: Sketch
    training: TrainingSummary


class Misprediction(NamedTuple):
    step: int
    """Counted from 1 in its episode."""
    action: int


@dataclass
class _EpisodeState:
    state: State
    rng: random.Random = field(default_factory=lambda: random.Random(0))
    step_count: int = 0
    plan: list[Node] = field(default_factory=list)
    """The remaining steps, last first."""
    last_step: Node | None = None
    has_moved: bool = False
    mispredicted_steps: set[StepKey] = field(default_factory=set)
    excluded_steps: set[StepKey] = field(default_factory=set)
    taken_steps: set[tuple[State, int]] = field(default_factory=set)
    has_failed_search: bool = False


class Agent:
    """A policy with the `predict` method of Stable-Baselines3. It keeps its own state for each episode."""

    def __init__(self, definition: AgentDefinition, encoder: UserEncoder | None = None):
        self.definition, self.training = definition, definition.training
        self.mispredictions: list[Misprediction] = []
        self.failed_search_count = 0
        self.encoder = ObservationEncoder(definition.observation_format, encoder)
        self.predictor = Predictor(definition.model, self.encoder.palette)
        self._episodes: dict[int, _EpisodeState] = {}

    def reset(self) -> None:
        """Start a new episode in every environment."""
        self._episodes.clear()

    def predict(
        self, observation: Any, state: Any = None, episode_start: Any = None, deterministic: bool = True
    ) -> tuple[Any, Any]:
        """Return the next action, or an array of actions for a batch, and `state` unchanged.

        Each returned action must be executed. `episode_start` flags the observations that follow a reset.
        """
        batch = self.encoder.split_batch(observation)
        for index in np.flatnonzero(False if episode_start is None else episode_start).tolist():
            self._episodes.pop(index, None)
        actions = [
            self._select_action(index, self.encoder.encode(raw)) + self.definition.first_action
            for index, raw in enumerate([observation] if batch is None else batch)
        ]
        return actions[0] if batch is None else np.array(actions), state

    def create_state(self, observation: Observation) -> State:
        """Return the state of an episode that starts with `observation`."""
        tracker = self.definition.model.tracker
        if (state := tracker.create_state(observation, self.encoder.palette)) is None:
            assert tracker.marker is not None
            raise InputError(
                f"expected exactly one cell with a value in {list(tracker.marker.values)} in channel "
                f"{tracker.marker.channel}, which marked the avatar in training"
            )
        return state

    def _observe(self, episode: _EpisodeState, observation: Observation) -> bool:
        """Update `episode` with the result of its last action. Return False if a new episode has begun."""
        state, step = episode.state, episode.last_step
        if step is None or (len(state.cells), state.stride) != (len(observation.cells), observation.stride):
            return False
        tracker = self.definition.model.tracker
        successor = tracker.update_state(state, step.action, observation, self.encoder.palette)
        if step.ending is not Ending.RUNNING and successor not in (state, step.state):
            return False
        prediction = step.state, step.ending
        if not episode.has_moved and successor.position != state.position:
            episode.has_moved = True
            if (revealed := reveal_start_cell(state, successor)) != state:
                episode.plan.clear()
                successor = tracker.update_state(revealed, step.action, observation, self.encoder.palette)
                prediction = self.predictor.predict_step(revealed, step.action)
        episode.state = successor
        if (successor, Ending.RUNNING) != prediction:
            episode.plan.clear()
            # A step that fails once is tried again, since the cause may be random.
            if (key := (state.position, state.registers, step.action)) in episode.mispredicted_steps:
                episode.excluded_steps.add(key)
            episode.mispredicted_steps.add(key)
            action = step.action + self.definition.first_action
            self.mispredictions.append(Misprediction(episode.step_count, action))
            message = "the model mispredicted a step, so the agent replans; see Agent.mispredictions"
            warnings.warn(message, AgentWarning, stacklevel=1)
        return True

    def _select_action(self, index: int, observation: Observation) -> int:
        episode = self._episodes.get(index)
        if episode is None or not self._observe(episode, observation):
            episode = self._episodes[index] = _EpisodeState(self.create_state(observation))
        if not episode.plan:
            episode.plan = self._replan(episode)[::-1]
        episode.last_step = episode.plan.pop()
        episode.taken_steps.add((episode.state, episode.last_step.action))
        episode.step_count += 1
        return episode.last_step.action

    def _replan(self, episode: _EpisodeState) -> list[Node]:
        """Return a plan, or else a path to the nearest step that is new in this episode and does not lose."""
        state, excluded_steps = episode.state, episode.excluded_steps
        limit = MAX_RETRY_EXPANSIONS if episode.has_failed_search else MAX_EXPANSIONS
        if plan := find_plan(self.predictor, state, limit, excluded_steps):
            return plan
        episode.has_failed_search = True
        self.failed_search_count += 1
        message = "found no plan in the model, so the agent tries new steps; see Agent.failed_search_count"
        warnings.warn(message, AgentWarning, stacklevel=1)
        for node in enumerate_steps(
            self.predictor, state, MAX_RETRY_EXPANSIONS, excluded_steps=excluded_steps
        ):
            assert node.parent is not None
            if node.ending is not Ending.LOST and (node.parent.state, node.action) not in episode.taken_steps:
                return node.list_steps()
        excluded_steps.clear()
        steps = enumerate_steps(self.predictor, state, 1)
        return [min(steps, key=lambda node: (node.ending is Ending.LOST, episode.rng.random()))]
