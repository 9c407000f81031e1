import json

import pytest

from strips_learn import Refuted, learn_domain, plan, solve
from strips_learn.analysis.plan_paths import find_plan_edges
from strips_learn.api.simulators import explore
from strips_learn.errors import InputError

gymnasium = pytest.importorskip("gymnasium")

LADDER = """
import gymnasium


class Ladder(gymnasium.Env):
    '''Rungs 0 to 3. Rung 3 terminates the episode with a reward, and rung -1 truncates it.'''

    action_space, observation_space = gymnasium.spaces.Discrete(2), gymnasium.spaces.Discrete(5, start=-1)

    def __init__(self, masked=False, step_limit=None):
        self.masked, self.step_limit = masked, step_limit

    def reset(self, *, seed=None, options=None):
        self.rung, self.step_count = (seed or 0) % 3, 0
        return self.rung, self.get_info()

    def get_info(self):
        return {"action_mask": [self.rung > 0, True]} if self.masked else {}

    def step(self, action):
        assert 0 <= self.rung < 3 and self.get_info().get("action_mask", [True, True])[action]
        self.rung, self.step_count = self.rung + (-1, 1)[action], self.step_count + 1
        truncated = self.rung < 0 or self.step_count >= (self.step_limit or 10**9)
        return self.rung, float(self.rung == 3), self.rung == 3, truncated, self.get_info()


def make_ladder(**arguments):
    return Ladder(**arguments)


gymnasium.register(f"{__name__}-v0", Ladder, max_episode_steps=1)
"""


class RewardTable(gymnasium.Env):
    """Action 1 advances from cell 0 to cell 3, where it terminates. Action 0 terminates in cell -1."""

    action_space = gymnasium.spaces.Discrete(2)

    def __init__(self, goal, failure, step, reports_success=False):
        self.cell_to_reward, self.step_reward, self.reports_success = (
            {3: goal, -1: failure},
            step,
            reports_success,
        )

    def reset(self, *, seed=None, options=None):
        self.cell = 0
        return 0, {}

    def step(self, action):
        self.cell = self.cell + 1 if action else -1
        info = {"is_success": self.cell == 3} if self.reports_success else {}
        return (
            self.cell,
            self.cell_to_reward.get(self.cell, self.step_reward),
            self.cell in (3, -1),
            False,
            info,
        )


def build_ladder(**arguments):
    namespace = {"__name__": "inline"}
    exec(LADDER.partition("gymnasium.register")[0], namespace)
    return namespace["Ladder"](**arguments)


def format_lake(*rows, rewards=(1, 0, 0)):
    return f"gymnasium:FrozenLake-v1(is_slippery=false, desc={list(rows)}, reward_schedule={rewards})"


def find_goal_labels(graph):
    paths = {graph.initial: []}
    for source, label, target in graph.edges:  # in breadth-first order
        paths.setdefault(target, [*paths[source], label])
    return min((paths[goal] for goal in graph.goals), key=len)


def test_door_key_has_its_known_size_and_a_path_works_in_a_fresh_environment():
    pytest.importorskip("minigrid")
    seen = explore("minigrid:MiniGrid-DoorKey-5x5-v0")
    graph = seen.graph
    assert (len(graph.nodes), len(graph.edges), len(graph.self_loops)) == (270, 663, 897)
    path, env = find_goal_labels(graph), gymnasium.make("MiniGrid-DoorKey-5x5-v0")
    env.reset(seed=0)
    *_, (_, reward, terminated, _, _) = (env.step(env.unwrapped.actions[label]) for label in path)
    assert terminated and reward > 0 and seen.replay(path)


def test_minigrid_with_moving_obstacles_is_reported_as_nondeterministic():
    pytest.importorskip("minigrid")
    with pytest.raises(InputError, match="nondeterministic"):
        explore("minigrid:MiniGrid-Dynamic-Obstacles-5x5-v0")


@pytest.mark.parametrize(
    ("name", "nodes", "steps"), [("FrozenLake-v1(is_slippery=false)", 16, 6), ("CliffWalking-v1", 38, 13)]
)
def test_toy_environments_are_explored_to_their_goal(name, nodes, steps):
    seen = explore(f"gymnasium:{name}")
    path = find_goal_labels(seen.graph)
    assert (len(seen.graph.nodes), len(seen.graph.goals), len(path)) == (nodes, 1, steps)
    assert seen.replay(path) and not seen.replay(path[:-1])


def test_an_environment_object_takes_labels():
    labels = ["left", "down", "right", "up"]
    seen = explore(gymnasium.make("FrozenLake-v1", is_slippery=False), arguments={"labels": labels})
    assert seen.graph.labels == tuple(sorted(labels))


@pytest.mark.parametrize(
    ("name", "cause"),
    [("FrozenLake-v1", "nondeterministic"), ("Pendulum-v1", "must be Discrete"), ("Nowhere-v0", "be loaded")],
)
def test_unsupported_environments_are_refused(name, cause):
    with pytest.raises(InputError, match=cause):
        explore(f"gymnasium:{name}")


@pytest.mark.parametrize("suffix", [".csv", ".json", ".graphml"])
def test_a_plan_from_an_explored_file_avoids_terminal_states(suffix, tmp_path):
    path = tmp_path / f"lake{suffix}"
    exploration = explore(format_lake("SHG", "FHF", "FFF"), out=path)
    model = learn_domain(path, jobs=1, time_limit=3)
    (instance,) = model.instances
    edges = find_plan_edges(model.domain, instance, plan(model.domain, instance.problem).plan)
    assert len(edges) == 6 and exploration.replay(instance.graph.edges[edge].label for edge in edges)


@pytest.mark.parametrize("rewards", [(1, -1, 0), (1, -1, -1), (1, 0, -1), (10, 1, 0)])
def test_a_hole_is_no_goal_when_the_goal_is_unreachable_or_beyond_the_budget(rewards):
    with pytest.raises(Refuted, match=r"no state .* is a goal\ngoals: .*reward_range"):
        solve(format_lake("SFHG", rewards=rewards), jobs=1)
    part = explore(format_lake("SFFG", "HFFF", rewards=rewards), budget=2)
    assert part.graph.terminal and not part.graph.goals
    assert len(explore(part).graph.goals) == 1


@pytest.mark.parametrize(
    "rewards", [(1, -1, 0), (1, 0, 0), (5, -1, -1), (0, -1, -1), (-1, -9, -1), (1, 0, -1)]
)
def test_goals_are_inferred_from_rewards_without_marking_a_failure(rewards):
    part = explore(RewardTable(*rewards), budget=1)
    assert part.graph.terminal and not part.graph.goals
    exploration = explore(part)
    assert len(exploration.graph.goals) == 1
    assert exploration.replay(["a1"] * 3) and not exploration.replay(["a0"])


def test_a_survival_reward_marks_no_goal_unless_success_is_reported():
    exploration = explore(RewardTable(1, 1, 1))
    assert not exploration.graph.goals and "goal_reward=R" in exploration.goal_rule
    exploration = explore(RewardTable(1, 1, 1, reports_success=True))
    assert len(exploration.graph.goals) == 1 and exploration.replay(["a1"] * 3)


def test_taxi_has_its_goal():
    graph = explore("gymnasium:Taxi-v4").graph
    assert (len(graph.nodes), len(graph.edges), len(graph.goals)) == (101, 279, 1)


def test_commands_print_the_goal_rule(cli):
    lake, rule = format_lake("SG"), "terminal states with a final reward of at least 1"
    for command in (["explore", lake, "--out", "g.json"], ["solve", lake, "--out", "out", "--jobs", 1]):
        assert f"goals: {rule}" in cli(*command).stdout
        assert json.loads(cli(*command, "--json").stdout)["goal_rule"].startswith(rule)
    lake = format_lake("SHG", rewards=(1, -1, 0))
    assert rule in cli("solve", lake, "--out", "none", status=1).stderr


def test_truncation_ends_an_episode_and_masked_actions_are_not_taken():
    graph = explore(build_ladder()).graph
    assert (len(graph.nodes), len(graph.terminal), len(graph.goals)) == (5, 2, 1)
    graph = explore(build_ladder(masked=True)).graph
    assert (len(graph.nodes), len(graph.edges), graph.self_loops) == (4, 5, set())


@pytest.mark.parametrize("step_limit", [2, 3])
def test_step_limits_are_ignored(step_limit):
    expected = explore(build_ladder(masked=True)).graph
    assert explore(build_ladder(masked=True, step_limit=step_limit)).graph == expected
    wrapped = gymnasium.wrappers.TimeLimit(build_ladder(masked=True), step_limit)
    assert explore(wrapped).graph.edges == expected.edges


@pytest.mark.parametrize(
    "name", ["ladder_a.py:Ladder", "ladder_b:make_ladder", "gymnasium:ladder_c:ladder_c-v0"]
)
def test_adapter_options_apply_to_classes_factories_and_registered_environments(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path / "unused")  # restores sys.path afterwards
    for stem in ("ladder_a", "ladder_b", "ladder_c"):
        (tmp_path / f"{stem}.py").write_text(LADDER)
    assert explore(f'{name}(labels=["down", "up"], masked=true)').replay(["up"] * 3)
    assert explore(f"{name}(labels=[step-down, step-up], seed=2)").replay(["step-up"])
    assert explore(f"{name}(goal_reward=2)").graph.goals == set()
    for arguments in ("labels=ab", "goal_reward=high", "seed=first", "actions=[a0]"):
        with pytest.raises(InputError, match=arguments.partition("=")[0]):
            explore(f"{name}({arguments})")
