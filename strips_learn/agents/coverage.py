"""Which combinations of an action and feature values have been tested, and how useful a new test is."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from itertools import combinations, product

from strips_learn.agents.features import Feature, Presence, State, list_direction_steps
from strips_learn.agents.orientation import Transition, list_changing_registers
from strips_learn.agents.world_model import NO_EFFECT, Ending, Predictor, WorldModel
from strips_learn.utils.grouping import group_pairs

VALUE_UTILITY = 1.0
"""For a feature value with which the action was never taken."""
MIN_RULE_UTILITY, MAX_RULE_UTILITY = 0.002, 0.5
"""For a new combination of the features that the action's rules test."""
FAILURE_WEIGHT = 0.02
"""The value of finding that an action fails, relative to finding a new way in which it succeeds."""
INERT_PAIR_UTILITY, PAIR_UTILITY = 0.3, 0.001
"""For a new pair of values, if the action has never changed anything, and otherwise."""
INERT_ATTEMPTS = 25
"""In a grid, the utility of an action that never changes anything falls after this many attempts."""
REPETITION_UTILITY = 0.001
"""For a combination in the rules that was tested once, since its outcome may have been random."""

type Context = tuple[int, tuple[int, ...], tuple[int, ...]]
"""An action's group, the probed values, and the values of the features in its rules.

The probes are the channels of the cells ahead, here and beyond, the registers, and the presence tests.
"""


def _find_rare_groups(model: WorldModel) -> set[int]:
    """Return the groups whose effects only assign constants. Their rules cannot generalize over values."""
    return {
        group
        for group, tree in enumerate(model.effect_trees)
        if not any(effect.reads_variables() for effect in tree.outcomes)
    }


def _find_success_registers(
    model: WorldModel, history: Sequence[Transition]
) -> dict[int, list[tuple[int, int]]]:
    """Return for each group the scalars and items that had one value whenever it changed a cell."""
    successes = group_pairs(
        (model.orientation.groups[action], state.registers)
        for state, action, successor in history
        if state.cells != successor.cells
    )
    return {
        group: [
            (index, values[0])
            for index, values in enumerate(zip(*rows, strict=True))
            if index >= len(model.tracker.background) and len(set(values)) == 1
        ]
        for group, rows in successes.items()
    }


class Coverage:
    """Tracks single values, pairs of values, and combinations of the features in each action's rules.

    With a grid, pairs include a channel of the cell ahead. Without one, `_fluents` are the registers that
    change, and actions whose effects do not generalize (rare groups) are tested on all their combinations.
    """

    def __init__(self, predictor: Predictor, presences: Sequence[Presence], history: Sequence[Transition]):
        self._predictor = predictor
        model, trees = predictor.model, predictor.model.effect_trees
        channels = range(len(model.tracker.background))
        register_count = len(history[0].state.registers)
        self._presences = [presence for presence in presences if len(presence.pattern) == 1]
        indices = range(3 * len(channels) + register_count + len(self._presences))
        pairs = product(channels, indices) if channels else combinations(indices, 2)
        self._pairs = [(first, second) for first, second in pairs if first < second]
        if Ending.WON not in model.ending_tree.outcomes:
            self._presences += [presence for presence in presences if len(presence.pattern) > 1]
        self._presence_values: dict[bytes, tuple[int, ...]] = {}
        self._fluents = [] if channels else list_changing_registers(history)
        self._rare_groups = _find_rare_groups(model) if self._fluents else set()
        self._rule_features: list[list[Feature]] = []
        self._assigned_indices: list[list[int]] = []
        assignments = [[item for effect in tree.outcomes for item in effect.assignments] for tree in trees]
        incremented = {item.target for items in assignments for item in items if item.source}
        incremented -= {item.target for items in assignments for item in items if not item.source}
        for group, tree in enumerate(trees):
            # Without a grid, the registers that are incremented take the role of the avatar's position.
            fluents = [item for item in self._fluents if group in self._rare_groups or item in incremented]
            features = list(dict.fromkeys([*fluents, *tree.list_features()]))
            targets = {assignment.target for assignment in assignments[group]}
            self._rule_features.append(features)
            self._assigned_indices.append([index for index, item in enumerate(features) if item in targets])
        self._rare_outcomes: dict[tuple[int, tuple[int, ...]], tuple[int, ...]] = {}
        self._inverse_groups: dict[int, int] = {}
        self._rare_results: dict[tuple[int, ...], int] = {}
        self._moving_groups = {
            group
            for group, tree in enumerate(model.effect_trees)
            if model.slides[group].cell_pairs or any(effect.move != (0, 0) for effect in tree.outcomes)
        }
        self._observed_count = register_count - len(channels) * len(model.tracker.slots)
        self._has_moved: set[Hashable] = set()
        self._values: set[tuple[int, int]] = set()
        self._tested: set[Hashable] = set()
        self._utilities: dict[Context, float] = {}
        self._exhausted: set[Context] = set()
        self._rule_counts: Counter[Hashable] = Counter()
        self._trial_counts: Counter[Hashable] = Counter()
        self._change_counts: Counter[Hashable] = Counter()
        self._channel_count = len(channels)
        self._success_registers = _find_success_registers(model, history) if channels else {}
        self._attempt_counts: Counter[int] = Counter()
        for transition in history:
            self.record(transition)

    def _get_context(self, state: State, action: int) -> Context:
        group = self._predictor.model.orientation.groups[action]
        frame = self._predictor.get_frame(state, action)
        state = self._predictor.model.slides[group].advance(state, frame)
        if state.cells not in self._presence_values:
            self._presence_values[state.cells] = tuple(item.read(state, frame) for item in self._presences)
        local_values = state.registers
        if cell_ids := state.cells:
            cells, here, step = frame.palette.cells, state.position, frame.forward
            local_values = (
                cells[cell_ids[here + step]]
                + cells[cell_ids[here]]
                + cells[cell_ids[here + 2 * step]]
                + local_values
            )
        rule_values = tuple([feature.read(state, frame) for feature in self._rule_features[group]])
        return group, local_values + self._presence_values[state.cells], rule_values

    def _list_value_keys(self, context: Context) -> Iterable[Hashable]:
        return ((context[0], index, value) for index, value in enumerate(context[1]))

    def _list_favorable_keys(self, context: Context, state: State) -> list[Hashable]:
        """A value of the cell ahead is tested again with the registers that all successes shared."""
        group, values, _ = context
        if not (shared := self._success_registers.get(group)):
            return []
        if any(state.registers[index] != value for index, value in shared):
            return []
        return [(group, channel, values[channel], None) for channel in range(self._channel_count)]

    def _list_pair_keys(self, context: Context) -> Iterable[Hashable]:
        group, values, _ = context
        return ((group, first, second, values[first], values[second]) for first, second in self._pairs)

    def _get_movement_key(self, state: State, action: int) -> Hashable:
        return action, state.registers[: self._observed_count]

    def _list_direction_keys(self, state: State, action: int, group: int) -> list[Hashable]:
        """While the direction of `action` is unknown for this avatar, the cell on each side is a test."""
        model, sides = self._predictor.model, enumerate(list_direction_steps(state.stride))
        register, headings = model.orientation.heading_register, model.orientation.headings
        if register is not None and state.registers[register] not in headings:
            neighbors = [(side, state.cells[state.position + step]) for side, step in sides]
            return [
                (action, state.registers, *item) for item in neighbors if item[0] not in headings.values()
            ]
        if (
            group not in self._moving_groups
            or (key := self._get_movement_key(state, action)) in self._has_moved
        ):
            return []
        background_id = self._predictor.palette[model.tracker.background]
        return [(key, side) for side, step in sides if state.cells[state.position + step] == background_id]

    def record(self, transition: Transition) -> None:
        group, _, rule_values = context = self._get_context(transition.state, transition.action)
        self._utilities.clear()
        self._values.update(enumerate(transition.state.registers), enumerate(transition.successor.registers))
        self._tested.update(self._list_direction_keys(transition.state, transition.action, group))
        if transition.state.position != transition.successor.position:
            self._has_moved.add(self._get_movement_key(transition.state, transition.action))
        self._attempt_counts[group] += bool(transition.state.cells)
        is_change = transition.state != transition.successor
        # Steps that were chosen as likely inverses would bias the success rates.
        is_biased = self._change_counts[group] and self._is_inverse_candidate(transition.state, group)
        if not is_biased and ((group, rule_values) not in self._tested or not rule_values):
            keys = [group, *((group, *item) for item in enumerate(rule_values))]
            self._trial_counts.update(keys)
            self._change_counts.update(keys if is_change else ())
        if group in self._rare_groups:
            old, new = map(self._project_fluents, (transition.state, transition.successor))
            self._rare_outcomes[group, old] = new
            if is_change:
                self._rare_results[new] = group
                for other in self._rare_groups:
                    if self._rare_outcomes.get((other, new)) == old:
                        self._inverse_groups |= {group: other, other: group}
        self._rule_counts[group, rule_values] += 1
        self._tested.add((group, rule_values))
        if context not in self._exhausted:
            self._exhausted.add(context)
            self._tested.update(self._list_value_keys(context), self._list_pair_keys(context))
            self._tested.update(self._list_favorable_keys(context, transition.state))

    def estimate_utility(self, state: State, action: int) -> float:
        """Return a heuristic probability that the step refutes the model. 0 means nothing is untested."""
        context = self._get_context(state, action)
        if not self._tested.issuperset(self._list_direction_keys(state, action, context[0])):
            return VALUE_UTILITY
        least_utility = REPETITION_UTILITY * (self._rule_counts[context[0], context[2]] == 1)
        if context in self._exhausted:
            return least_utility
        if context not in self._utilities:
            self._utilities[context] = self._compute_utility(context, state, action)
            if not self._utilities[context]:
                self._exhausted.add(context)
        return max(self._utilities[context], least_utility)

    def _compute_utility(self, context: Context, state: State, action: int) -> float:
        group, _, rule_values = context
        is_subsumed = self._fluents and self._change_counts[group]
        if not is_subsumed and not self._tested.issuperset(self._list_value_keys(context)):
            return VALUE_UTILITY
        if not self._tested.issuperset(self._list_favorable_keys(context, state)):
            return MAX_RULE_UTILITY
        inert_utility = INERT_PAIR_UTILITY / max(1, self._attempt_counts[group] / INERT_ATTEMPTS) ** 2
        has_new_pair = not self._tested.issuperset(self._list_pair_keys(context))
        if (group, rule_values) in self._tested:
            return has_new_pair * (PAIR_UTILITY if self._change_counts[group] else inert_utility)
        if not self._change_counts[group]:
            return inert_utility
        change_probability = self._estimate_change_probability(group, rule_values)
        successor, _ = self._predictor.predict_step(state, action)
        if successor != state:
            if self._fluents and not self._values.issuperset(enumerate(successor.registers)):
                return VALUE_UTILITY
            return (
                MAX_RULE_UTILITY if group in self._rare_groups else FAILURE_WEIGHT * (1 - change_probability)
            )
        if self._is_inverse_candidate(state, group):
            return MAX_RULE_UTILITY
        if group in self._rare_groups and (
            self._breaks_regularity(state, group) or self._is_excluded_by_inverse(state, action, group)
        ):
            return MIN_RULE_UTILITY
        return min(max(change_probability, MIN_RULE_UTILITY), MAX_RULE_UTILITY)

    def _estimate_change_probability(self, group: int, rule_values: tuple[int, ...]) -> float:
        """Return the least success rate among the values of the features that the action changes."""
        prior = self._change_counts[group] / (self._trial_counts[group] + 1)
        keys = [(group, index, rule_values[index]) for index in self._assigned_indices[group]]
        rates = [(self._change_counts[key] + prior) / (self._trial_counts[key] + 1) for key in keys]
        return min(rates, default=prior)

    def _is_inverse_candidate(self, state: State, group: int) -> bool:
        """Whether `group` is rare, and another rare group has led to the fluent values of `state`."""
        return (
            group in self._rare_groups
            and self._rare_results.get(self._project_fluents(state), group) != group
        )

    def _list_successes(self, group: int) -> list[tuple[int, ...]]:
        """Return the fluent values in which the rare `group` has changed the state."""
        return [old for (other, old), new in self._rare_outcomes.items() if other == group and old != new]

    def _breaks_regularity(self, state: State, group: int) -> bool:
        """Whether an assigned register was equal in all successes and differs now, or the reverse."""
        successes, values = self._list_successes(group), self._project_fluents(state)
        for index in self._assigned_indices[group]:
            if len(successes) > 1 and index < len(values):
                seen = {success[index] for success in successes}
                if len(seen) == (len(successes) if values[index] in seen else 1):
                    return True
        return False

    def _is_excluded_by_inverse(self, state: State, action: int, group: int) -> bool:
        """Whether the only effect of `group` gives a state that its inverse does not map to `state`."""
        effects = set(self._predictor.model.effect_trees[group].outcomes) - {NO_EFFECT}
        frame = self._predictor.get_frame(state, action)
        if all(effect.apply(state, frame) == state for effect in effects):
            return True
        if group not in self._inverse_groups or len(effects) > 1 or len(self._list_successes(group)) < 2:
            return False
        successor = effects.pop().apply(state, frame)
        old, new = map(self._project_fluents, (state, successor))
        return self._rare_outcomes.get((self._inverse_groups[group], new), old) != old

    def _project_fluents(self, state: State) -> tuple[int, ...]:
        return tuple(state.registers[register.index] for register in self._fluents)
