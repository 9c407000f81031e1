"""Agents that learn in small layouts and act in large ones."""

import gymnasium
import numpy as np
import pytest
from agents import grid_games
from agents.grid_games import EXIT, FLOOR, Crates, Forest, Gates, Gems, Portals, Tolls

from strips_learn import InputError, Undecided, evaluate_agent, learn_agent, load_agent
from strips_learn.agents.agent import AgentWarning

pytestmark = pytest.mark.filterwarnings("error::strips_learn.agents.agent.AgentWarning")


@pytest.fixture(scope="module")
def gems_agent():
    return learn_agent(Gems())


@pytest.mark.parametrize(
    ("small", "large"),
    [
        ([Gems(6, 2)], Gems(16, 8)),
        ([Crates(6, 1), Crates(6, 2)], Crates(10, 2)),
        ([Gates(7, 2)], Gates(16, 3)),
        ([Forest(6, 2)], Forest(14, 6)),
        ([Tolls(7, 1), Tolls(9, 2)], Tolls(15, 4)),
        ([Portals(7)], Portals(16)),
        ([grid_games.IcePatches(7)], grid_games.IcePatches(16)),
        ([grid_games.Cracks(6, 2)], grid_games.Cracks(14, 6)),
        ([grid_games.Scores(6, 2)], grid_games.Scores(14, 6)),
        ([grid_games.Pillars(6, 1), grid_games.Pillars(7, 2)], grid_games.Pillars(14, 3)),
        *(
            ([game(7, 1), game(9, 2)], game(17, 3))
            for game in (grid_games.Keys, grid_games.Levers, grid_games.Warps)
        ),
        (
            ["minigrid:MiniGrid-DoorKey-5x5-v0", "minigrid:MiniGrid-DoorKey-6x6-v0"],
            "minigrid:MiniGrid-DoorKey-16x16-v0",
        ),
        (["minigrid:MiniGrid-LavaCrossingS9N1-v0"], "minigrid:MiniGrid-LavaCrossingS11N5-v0"),
    ],
)
def test_stored_agent_wins_in_larger_layouts(small, large, tmp_path):
    agent = learn_agent(small, out=tmp_path)
    assert load_agent(tmp_path).definition == agent.definition
    result = evaluate_agent(tmp_path, large, episodes=4)
    assert (result.win_count, result.misprediction_count) == (4, 0)


@pytest.mark.filterwarnings("ignore::strips_learn.agents.agent.AgentWarning")
def test_taxi_is_learned_from_its_decoded_observations():
    agent = learn_agent("gymnasium:Taxi-v4", max_steps=260)
    assert evaluate_agent(agent, "gymnasium:Taxi-v4", episodes=20).win_count == 20


class Recorder(gymnasium.Wrapper):
    def __init__(self, env):
        super().__init__(env)
        self.logs = []

    def reset(self, **options):
        observation, info = self.env.reset(**options)
        self.logs.append({"observations": [observation], "actions": [], "rewards": [], "terminations": []})
        return observation, info

    def step(self, action):
        result = self.env.step(action)
        for values, value in zip(self.logs[-1].values(), (result[0], action, *result[1:3]), strict=True):
            values.append(value)
        return result


@pytest.mark.filterwarnings("ignore::strips_learn.agents.agent.AgentWarning")
def test_max_steps_counts_every_step():
    agent = learn_agent(env := Recorder(Gems()), max_steps=70)
    assert sum(len(log["actions"]) for log in env.logs) == agent.training.step_count == 70
    assert not agent.training.is_complete


def test_logged_episodes_suffice():
    learn_agent(env := Recorder(Gems()))
    agent = learn_agent(logs=[log for log in env.logs if log["actions"]])
    assert evaluate_agent(agent, Gems(12, 4), episodes=4).win_count == 4


def test_single_random_step_in_logs_is_named():
    learn_agent(env := Recorder(Gems()))
    grid = Gems(9, 0).reset(seed=0)[0]
    grid[1:-1, 1:-1] = FLOOR
    grid[4, 4] = grid_games.PLAYER
    failed_move = {"observations": [grid, grid], "actions": [0], "rewards": [0], "terminations": [False]}
    with pytest.warns(AgentWarning, match="step 1 of episode 1 has a different effect"):
        learn_agent(logs=[failed_move, *(log for log in env.logs if log["actions"])])


def test_environment_may_only_describe_the_spaces_of_logs():
    learn_agent(env := Recorder(Gems()))
    logs = [log for log in env.logs if log["actions"]]
    learn_agent(unused := Recorder(Gems()), logs=logs, max_steps=0)
    assert not any(log["actions"] for log in unused.logs)


def test_heading_that_only_faces_a_door_is_explored():
    agent = learn_agent("minigrid:MiniGrid-DoorKey-5x5-v0", seed=2)
    assert sorted(agent.definition.model.orientation.headings.values()) == [0, 1, 2, 3]


def test_counter_that_rises_and_falls_generalizes_to_unseen_values():
    agent = learn_agent([Tolls(7, 1), Tolls(9, 2)], seed=11)
    updates = [
        item for effect in agent.definition.model.effect_trees[0].outcomes for item in effect.assignments
    ]
    assert {item.constant for item in updates if item.source == item.target} == {1, -1}


def test_equal_seeds_give_equal_agents(gems_agent):
    assert gems_agent.training.is_complete
    assert learn_agent(Gems()).definition == gems_agent.definition


def test_vector_observations_without_positive_rewards():
    def encode_position(index):
        return divmod(index, 12)

    agent = learn_agent("gymnasium:CliffWalking-v1", encoder=encode_position)
    assert evaluate_agent(agent, "gymnasium:CliffWalking-v1", episodes=1).mean_reward == -13


def test_predict_handles_batches_with_automatic_resets(gems_agent):
    """This is the loop of `evaluate_policy` in Stable-Baselines3, which never calls the agent's `reset`."""
    envs = [Gems(9, 3), Gems(9, 1)]
    observations = [env.reset(seed=index)[0] for index, env in enumerate(envs)]
    state, starts, final_rewards = None, np.ones(2, bool), []
    for _ in range(100):
        actions, state = gems_agent.predict(
            np.stack(observations), state=state, episode_start=starts, deterministic=True
        )
        assert actions.shape == (2,)
        for index, env in enumerate(envs):
            observations[index], reward, starts[index], *_ = env.step(actions[index])
            if starts[index]:
                final_rewards.append(reward)
                observations[index] = env.reset()[0]
    assert len(final_rewards) > 5
    assert set(final_rewards) == {1}


def test_agent_replans_and_reports_after_a_misprediction():
    class BlockedOnce(Gems):
        def apply_action(self, action):
            return None if self.step_count == 1 else super().apply_action(action)

    agent = learn_agent(Gems())
    with pytest.warns(AgentWarning, match="mispredicted"):
        assert evaluate_agent(agent, BlockedOnce(10, 3), episodes=1).win_count == 1
    assert [item.step for item in agent.mispredictions] == [2]


def test_unsolvable_layout_is_reported_and_traps_are_avoided():
    class NoExit(Gems):
        def generate_layout(self):
            super().generate_layout()
            self.grid[self.grid == EXIT] = FLOOR

    agent = learn_agent(Gems())
    with pytest.warns(AgentWarning, match="no plan"):
        result = evaluate_agent(agent, NoExit(), episodes=1, max_episode_steps=100)
    assert (result.win_count, result.mean_step_count) == (0, 100)


class Slippery(Gems):
    def apply_action(self, action):
        return super().apply_action(action if self.np_random.random() < 0.9 else (action + 1) % 4)


@pytest.mark.parametrize(
    "create_env",
    [
        Slippery,
        lambda: gymnasium.make("FrozenLake-v1"),
        lambda: gymnasium.make("minigrid:MiniGrid-DoorKey-6x6-v0"),
    ],
)
def test_stochastic_or_partly_observed_environment_names_two_steps(create_env, tmp_path):
    with pytest.raises(Undecided, match=r"step \d+ of episode \d+ and step \d+ of episode \d+ .* stochastic"):
        learn_agent(create_env, out=tmp_path / "agent")
    assert not (tmp_path / "agent").exists()


def test_nonlocal_move_is_refused():
    with pytest.raises(Undecided, match=r"step \d+ of episode \d+ moves the avatar by more than two cells"):
        learn_agent(grid_games.Torus(7))


def test_heading_without_room_to_move_is_reported():
    with pytest.warns(AgentWarning, match=r"headings \[1, 3\] are unknown"):
        learn_agent("minigrid:MiniGrid-KeyCorridorS3R1-v0")


def test_unknown_goal_is_refused():
    with pytest.raises(Undecided, match="the goal is unknown"):
        learn_agent(Gems(20, 10), max_steps=10)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "at least one environment"),
        ({"envs": 5}, "expected a Gymnasium environment"),
        ({"envs": "Taxi-v4"}, "expected gymnasium:ID"),
        ({"envs": "gymnasium:Pendulum-v1"}, "must be Discrete"),
        ({"envs": "gymnasium:CartPole-v1"}, "not integer"),
        ({"envs": [Gems(), Forest()]}, "same action space"),
        ({"envs": [Gems(), Crates()]}, "expected H x W x 1"),
        ({"envs": Gems(), "max_steps": 0}, "max_steps must be a positive integer"),
        ({"logs": [{"actions": [0]}]}, "episode 1 must have observations"),
        (
            {"logs": [dict.fromkeys(["observations", "actions", "rewards", "terminations"], 3)]},
            "episode 1 must",
        ),
    ],
)
def test_bad_input_names_its_cause(arguments, message):
    with pytest.raises(InputError, match=message):
        learn_agent(**arguments)
