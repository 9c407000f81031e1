"""Fitting a world model to episodes, and checking it against every step of them."""

import math
from collections.abc import Hashable, Sequence
from itertools import pairwise, repeat

import numpy as np

from strips_learn.agents.effect_induction import NonlocalChange, induce_effects
from strips_learn.agents.features import (
    CellChannel,
    Equality,
    Feature,
    Frame,
    Presence,
    Register,
    RegisterLayout,
    Sample,
    State,
    compute_feature_cost,
    list_features,
)
from strips_learn.agents.observations import Episode, ObservationEncoder
from strips_learn.agents.orientation import Transition, infer_orientation, list_changing_registers
from strips_learn.agents.sliding import infer_slide
from strips_learn.agents.tracking import Marker, infer_tracker, list_changed_indices
from strips_learn.agents.tree_induction import InseparableSamples, build_tree, select_columns
from strips_learn.agents.world_model import (
    NO_EFFECT,
    DecisionTree,
    Effect,
    Ending,
    FrameCache,
    Predictor,
    WorldModel,
)
from strips_learn.errors import Undecided
from strips_learn.utils.deadline import Deadline
from strips_learn.utils.grouping import group_pairs

UNIVERSAL_GOAL_COST = 43
"""The cost of "no cell matches" if it holds in all wins: less than that of the adjacent cell."""
EQUALITY_GOAL_COST = 39
"""Without a grid, the cost of an equality that holds in all wins: less than that of a scalar."""
TALLY_COST = 94
"""The cost of a scalar that only counts up, whose final value depends on the layout: more than a presence."""
MIN_OUTLIER_CONTRAST = 5

type StepId = tuple[int, int]
"""The index of an episode and of a step in it."""


class UnexplainedSteps(Undecided):
    """No deterministic model in the hypothesis space reproduces the steps that the message names."""


def compute_goal_reward(episodes: Sequence[Episode]) -> float:
    """Return the least final reward of a win.

    A win has a positive final reward. If no reward is positive and all others are negative, it has a
    final reward that no other step exceeds.
    """
    final_rewards = [episode.rewards[-1] for episode in episodes if episode.terminated]
    other_rewards = [
        reward for episode in episodes for reward in episode.rewards[: -1 if episode.terminated else None]
    ]
    if other_rewards and max(other_rewards) < 0 and max(final_rewards, default=0) <= 0:
        return max(other_rewards + final_rewards)
    return math.ulp(0)


def _list_tallies(transitions: Sequence[Transition], layout: RegisterLayout) -> list[Register]:
    """Return the scalars that never decrease and take more than two values."""
    tallies = []
    for index in range(layout.channel_count, layout.inventory_start):
        pairs = {(state.registers[index], successor.registers[index]) for state, _, successor in transitions}
        if all(old <= new for old, new in pairs) and len({value for pair in pairs for value in pair}) > 2:
            tallies.append(Register(index))
    return tallies


def _describe_step(step: StepId) -> str:
    return f"step {step[1] + 1} of episode {step[0] + 1}"


def _create_contradiction(first: StepId, second: StepId, similarity: str) -> UnexplainedSteps:
    first, second = sorted((first, second))
    return UnexplainedSteps(
        f"{_describe_step(first)} and {_describe_step(second)} {similarity} but have different outcomes: the "
        "environment is stochastic or partly observed, or depends on more than the agent's rules can test"
    )


class ModelLearner:
    """Refits a model as `episodes` grows. After `fit`, the attributes describe the tracked data."""

    def __init__(self, encoder: ObservationEncoder, action_count: int, deadline: Deadline):
        self.episodes: list[Episode] = []
        self.transitions: list[Transition] = []
        self.presences: list[Presence] = []
        self.latest_state: State | None = None
        self._encoder, self._action_count, self._deadline = encoder, action_count, deadline
        self._features: list[Feature] = []
        self._costs: list[int] = []
        self._rows: dict[tuple[State, int, int], list[int]] = {}
        self._selections: dict[Hashable, list[Feature]] = {}
        self._labeled_steps: list[tuple[int, Sample, Effect, StepId]] = []
        self._representation: object = None

    def fit(self) -> Predictor:
        """Return a model that reproduces every step, or raise UnexplainedSteps."""
        palette, observation_format = self._encoder.palette, self._encoder.format
        if (tracker := infer_tracker(self.episodes, palette)) is None:
            raise self._find_contradiction() or UnexplainedSteps(
                "found no avatar: no channel value marks exactly one cell of each grid and moves; the grid "
                "must show the whole layout from a fixed viewpoint"
            )
        goal_reward = compute_goal_reward(self.episodes)
        steps: dict[tuple[Transition, Ending], StepId] = {}
        for episode_index, episode in enumerate(self.episodes):
            states = tracker.track_episode(episode, palette)
            self.latest_state = states[-1]
            for index, (state, successor) in enumerate(pairwise(states)):
                ending = Ending.RUNNING
                if episode.terminated and index == len(episode.actions) - 1:
                    ending = Ending.WON if episode.rewards[-1] >= goal_reward else Ending.LOST
                transition = Transition(state, episode.actions[index], successor)
                steps.setdefault((transition, ending), (episode_index, index))
        self.transitions = [transition for transition, _ in steps]
        step_ids, endings = list(steps.values()), [ending for _, ending in steps]
        orientation = infer_orientation(self.transitions, self._action_count)
        if self._representation != (
            representation := (tracker.marker, tracker.slots, tracker.clocks, orientation)
        ):
            self._representation, self._selections = representation, {}
        counts = observation_format.channel_count, observation_format.scalar_count, len(tracker.slots)
        self._update_features(layout := RegisterLayout(*counts), tracker.marker)

        get_frame = FrameCache(orientation, palette).get_frame
        fluents = [] if tracker.marker else list_changing_registers(self.transitions)
        self._labeled_steps = []
        effect_trees, slides = [], []
        for group in range(max(orientation.groups) + 1):
            samples, sample_ids = [], []
            for (state, action, successor), step_id in zip(self.transitions, step_ids, strict=True):
                if orientation.groups[action] == group:
                    samples.append(Sample(state, get_frame(state, action), successor))
                    sample_ids.append(step_id)
            slides.append(slide := infer_slide(samples))
            samples = [Sample(slide.advance(state, frame), frame, new) for state, frame, new in samples]
            try:
                effects = induce_effects(samples, layout)
            except NonlocalChange as error:
                cause = f"{_describe_step(sample_ids[error.index])} {error.cause}, which no rule can express"
                raise self._find_contradiction() or UnexplainedSteps(cause) from None
            self._labeled_steps += zip(repeat(group), samples, effects, sample_ids)
            contexts = [(state, frame) for state, frame, _ in samples]
            # Without a grid, an action that only assigns constants applies only where it was seen to.
            exact = fluents if not any(map(Effect.reads_variables, effects)) else []
            effect_trees.append(self._fit_tree(group, contexts, effects, sample_ids, NO_EFFECT, exact))
        contexts = [(successor, get_frame(successor, action)) for _, action, successor in self.transitions]
        ending_tree = self._fit_tree(None, contexts, endings, step_ids, Ending.RUNNING)

        values = {value for old, _, new in self.transitions for value in old.registers + new.registers}
        model = WorldModel(
            tracker,
            orientation,
            tuple(effect_trees),
            tuple(slides),
            ending_tree,
            (min(values, default=0), max(values, default=0)),
        )
        predictor = Predictor(model, palette)
        for ((state, action, successor), ending), step_id in steps.items():
            if predictor.predict_step(state, action) != (successor, ending):
                raise UnexplainedSteps(f"the learned rules do not reproduce {_describe_step(step_id)}")
        return predictor

    def describe_outlier(self) -> str | None:
        """Name a step whose effect differs from that of all the many steps in its immediate surroundings."""
        groups = group_pairs(
            (
                (
                    group,
                    state.registers,
                    *(state.cells[frame.locate(state, (index, 0))] for index in range(3)),
                ),
                (effect, step_id),
            )
            for group, (state, frame, _), effect, step_id in self._labeled_steps
            if state.cells
        )
        for steps in groups.values():
            common, *others = sorted(group_pairs(steps).values(), key=len, reverse=True)
            if len(common) >= MIN_OUTLIER_CONTRAST and others and len(others[-1]) == 1:
                outlier, similar = map(_describe_step, (others[-1][0], common[0]))
                return f"{outlier} has a different effect from the similar {similar}"
        return None

    def _find_contradiction(self) -> UnexplainedSteps | None:
        """Return an error for two steps with equal observations and actions but different results."""
        results: dict[Hashable, tuple[Hashable, StepId]] = {}
        for episode_index, episode in enumerate(self.episodes):
            for index, (before, after) in enumerate(pairwise(episode.observations)):
                step_id = episode_index, index
                result, first_id = results.setdefault((before, episode.actions[index]), (after, step_id))
                if result != after:
                    return _create_contradiction(first_id, step_id, "take one action in equal observations")
        return None

    def _update_features(self, layout: RegisterLayout, marker: Marker | None) -> None:
        """Enumerate the features, with a presence test for each pattern whose count some step changes."""
        cells = self._encoder.palette.cells
        changes = {
            (cells[state.cells[index]], cells[successor.cells[index]])
            for state, _, successor in self.transitions
            for index in list_changed_indices(state.cells, successor.cells)
        }
        patterns = {tuple(enumerate(cell)) for change in changes for cell in change} | {
            ((channel, value),)
            for old, new in changes
            for channel, values in enumerate(zip(old, new, strict=True))
            for value in values
            if values[0] != values[1]
        }
        self.presences = [Presence(pattern) for pattern in sorted(patterns)]
        presences = self.presences + [Presence(presence.pattern, 2) for presence in self.presences]
        marker_channel = marker.channel if marker else None
        features = list_features(layout, presences, marker_channel)
        self._costs = [compute_feature_cost(item, layout, marker_channel) for item in features]
        tallies = _list_tallies(self.transitions, layout) if marker else []
        for index, feature in enumerate(features):
            if feature in tallies or (
                isinstance(feature, Equality) and {feature.left, feature.right} & {*tallies}
            ):
                self._costs[index] = TALLY_COST + isinstance(feature, Equality)
        if features != self._features:
            self._features, self._rows = features, {}

    def _compute_row(self, state: State, frame: Frame) -> list[int]:
        if (key := (state, frame.action, frame.forward)) not in self._rows:
            self._rows[key] = [feature.read(state, frame) for feature in self._features]
        return self._rows[key]

    def _fit_tree[Outcome](
        self,
        tree_key: Hashable,
        contexts: Sequence[tuple[State, Frame]],
        outcomes: Sequence[Outcome],
        step_ids: Sequence[StepId],
        default: Outcome,
        exact_features: Sequence[Feature] = (),
    ) -> DecisionTree[Outcome]:
        if len(distinct := tuple(dict.fromkeys(outcomes))) <= 1:
            return DecisionTree(0, distinct or (default,))
        label_of = {outcome: label for label, outcome in enumerate(dict.fromkeys((default, *distinct)))}
        matrix = np.array([self._compute_row(*context) for context in contexts])
        labels = np.array([label_of[outcome] for outcome in outcomes])
        costs = list(self._costs)
        if wins := [row for row, outcome in enumerate(outcomes) if outcome is Ending.WON]:
            for column, feature in enumerate(self._features):
                if feature in self.presences and not matrix[wins, column].any():
                    costs[column] = UNIVERSAL_GOAL_COST
                elif (
                    not contexts[0][0].cells and isinstance(feature, Equality) and matrix[wins, column].all()
                ):
                    costs[column] = EQUALITY_GOAL_COST
        previous = self._selections.get(tree_key, [])
        columns = [column for column, feature in enumerate(self._features) if feature in previous]
        try:
            columns = select_columns(matrix, labels, costs, columns, self._deadline)
        except InseparableSamples as error:
            first, second = (step_ids[row] for row in error.rows)
            is_equal = (matrix[error.rows[0]] == matrix[error.rows[1]]).all()
            similarity = f"take one action in {'equal' if is_equal else 'similar'} surroundings"
            raise _create_contradiction(first, second, similarity) from None
        self._selections[tree_key] = [self._features[column] for column in columns]
        # A border wall also shows as a missing cell beyond it, but an inner wall only as the cell ahead.
        nearer_cells = [
            CellChannel((1, 0), feature.channel)
            for feature in self._selections[tree_key]
            if isinstance(feature, CellChannel) and feature.offset == (2, 0)
        ]
        columns = sorted({*columns, *map(self._features.index, [*exact_features, *nearer_cells])})
        selected = [self._features[column] for column in columns]
        return DecisionTree(build_tree(matrix[:, columns], labels, selected, exact_features), tuple(label_of))
