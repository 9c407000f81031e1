from copy import deepcopy
from random import Random

import pytest

from strips_learn import InputError, explore

gymnasium = pytest.importorskip("gymnasium")
wrappers = pytest.importorskip("minigrid.wrappers")

EMPTY_ROOM = "MiniGrid-Empty-5x5-v0"


class RequireToggle(gymnasium.Wrapper):
    """Hidden state: the goal cell gives a reward only after an odd number of toggles."""

    def reset(self, **arguments):
        self.switch = {"is_on": False}
        return super().reset(**arguments)

    def step(self, action):
        self.switch["is_on"] ^= action == self.unwrapped.actions.toggle
        observation, reward, *rest = super().step(action)
        return observation, reward * self.switch["is_on"], *rest


class CountSteps(gymnasium.Wrapper):
    """Logs each action, and after 4 steps truncates the episode or, with `is_fuel`, terminates it."""

    def __init__(self, env, is_fuel=False):
        super().__init__(env)
        self.is_fuel = is_fuel

    def reset(self, **arguments):
        self.step_total, self.log = 0, []
        return super().reset(**arguments)

    def step(self, action):
        self.step_total += 1
        self.log += [] if self.is_fuel else [action]
        observation, reward, terminated, _, info = super().step(action)
        is_over = self.step_total >= 4
        return observation, reward, terminated or (is_over and self.is_fuel), is_over, info


def get_size(graph):
    return len(graph.nodes), len(graph.edges), len(graph.goals)


def assert_matches_environment(graph, env, seed=0):
    """Follow each edge in a deep copy of `env`, then random walks, which reach nodes by other paths."""
    transitions = {edge[:2]: edge.target for edge in graph.edges} | {
        loop: loop[0] for loop in graph.self_loops
    }
    labels, random, node_to_view = sorted({label for _, label in transitions}), Random(0), {}

    def take_step(copy, node, label):
        base, target = copy.unwrapped, transitions[node, label]
        base.step_count = 0
        _, reward, terminated, _, _ = copy.step(base.actions[label])
        assert (terminated, terminated and reward > 0) == (target in graph.terminal, target in graph.goals)
        view = base.grid.encode().tobytes(), *base.agent_pos, base.agent_dir
        assert node_to_view.setdefault(target, view) == view
        return target

    env.reset(seed=seed)
    node_to_env = {0: env}
    for source, label, target in graph.edges:
        if target not in node_to_env:
            take_step(node_to_env.setdefault(target, deepcopy(node_to_env[source])), source, label)
    for node in random.choices(sorted(node_to_env.keys() - graph.terminal), k=30):
        copy, current = deepcopy(node_to_env[node]), node
        for label in random.choices(labels, k=20):
            if (current := take_step(copy, current, label)) in graph.terminal:
                break


@pytest.mark.parametrize(
    ("name", "expected_size"),
    [
        ("MiniGrid-KeyCorridorS3R1-v0", (160, 398, 4)),
        ("MiniGrid-RedBlueDoors-6x6-v0", (198, 538, 1)),
        ("BabyAI-OpenRedDoor-v0", (37, 97, 1)),
    ],
)
def test_a_resumed_exploration_matches_deep_copies(name, expected_size):
    graph = explore(explore(f"minigrid:{name}", budget=3)).graph
    assert get_size(graph) == expected_size
    assert_matches_environment(graph, gymnasium.make(name))


def test_mission_progress_is_part_of_the_state():
    def build_environment():
        env = gymnasium.make("BabyAI-OpenRedBlueDoors-v0").unwrapped
        env.room_size, env.width, env.height = 4, 10, 10
        return env

    graph = explore(build_environment()).graph
    assert graph.goals
    assert_matches_environment(graph, build_environment())


def test_hidden_state_of_a_wrapper_is_part_of_the_state():
    graph = explore(RequireToggle(gymnasium.make(EMPTY_ROOM))).graph
    assert get_size(graph) == (2 * 34, 2 * 86 + 2 * 32, 2)
    assert_matches_environment(graph, RequireToggle(gymnasium.make(EMPTY_ROOM)))


def test_a_step_counter_is_state_only_if_it_terminates_episodes():
    assert get_size(explore(CountSteps(gymnasium.make(EMPTY_ROOM))).graph) == (34, 86, 2)
    graph = explore(CountSteps(gymnasium.make(EMPTY_ROOM), is_fuel=True)).graph
    assert graph.terminal and not graph.goals and not graph.self_loops


def test_library_wrappers_change_the_dynamics():
    def make_lava_room():
        return gymnasium.make("MiniGrid-LavaGapS5-v0")

    assert get_size(explore(make_lava_room()).graph)[0] == 20
    assert get_size(explore(wrappers.NoDeath(make_lava_room(), ("lava",))).graph) == (34, 86, 2)
    assert (
        explore(wrappers.PositionBonus(make_lava_room())).graph.goals == explore(make_lava_room()).graph.goals
    )
    assert explore(wrappers.MoveActionWrapper(gymnasium.make(EMPTY_ROOM))).replay(["a0", "a0", "a1", "a1"])
    with pytest.raises(InputError, match="nondeterministic"):
        explore(wrappers.StochasticActionWrapper(gymnasium.make(EMPTY_ROOM), prob=0.7))


def test_done_is_an_action_where_it_has_an_effect():
    graph = explore("minigrid:MiniGrid-GoToDoor-5x5-v0").graph
    assert {edge.label for edge in graph.edges if edge.target in graph.goals} == {"done"}
    assert explore(f"minigrid:{EMPTY_ROOM}(actions=[right, forward])").graph.labels == ("forward", "right")
