"""Small grid games with different mechanics and observation encodings."""

from itertools import pairwise

import gymnasium
import numpy as np

MOVES = ((-1, 0), (0, 1), (1, 0), (0, -1))
FLOOR, WALL, PLAYER, EXIT = range(4)


def create_space(observation):
    if isinstance(observation, dict):
        return gymnasium.spaces.Dict({key: create_space(value) for key, value in observation.items()})
    return gymnasium.spaces.Box(0, 10_000, np.shape(observation), np.int64)


class GridGame(gymnasium.Env):
    """A walled square with four moves and one channel, in which the player hides its cell."""

    action_count = 4

    def __init__(self, size=6, item_count=2):
        self.size, self.item_count = size, item_count
        self.action_space = gymnasium.spaces.Discrete(self.action_count)
        self.observation_space = create_space(self.reset(seed=0)[0])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.grid = np.pad(np.full((self.size - 2,) * 2, FLOOR), 1, constant_values=WALL)
        self.step_count = 0
        self.generate_layout()
        return self.observe(), {}

    def put_cell(self, value, columns=None, margin=1):
        """Set a random floor cell to `value`, and return its coordinates."""
        rows = range(margin, self.size - margin)
        cells = [
            (row, column) for row in rows for column in columns or rows if self.grid[row, column] == FLOOR
        ]
        self.grid[cell := cells[self.np_random.integers(len(cells))]] = value
        return cell

    def observe(self):
        grid = self.grid.copy()
        grid[self.player] = PLAYER
        return grid[..., None]

    def get_neighbor(self, cell, direction):
        return cell[0] + MOVES[direction][0], cell[1] + MOVES[direction][1]

    def is_exit_reachable(self):
        """Only for games in which the player's position is the whole state."""
        positions, rewards = [self.player], set()
        for position in positions:
            for action in range(self.action_count):
                self.player = position
                rewards.add(reward := self.apply_action(action))
                if reward is None and self.player not in positions:
                    positions.append(self.player)
        self.player = positions[0]
        return 1 in rewards

    def step(self, action):
        final_reward = self.apply_action(int(action))
        self.step_count += 1
        is_truncated = self.step_count >= 4 * self.size**2
        return self.observe(), final_reward or 0, final_reward is not None, is_truncated, {}


class Gems(GridGame):
    """The exit ends the episode once all gems are collected. Traps lose."""

    GEM, TRAP = 4, 5

    def generate_layout(self):
        for value in [EXIT, *[self.GEM] * self.item_count]:
            self.put_cell(value)
        for _ in range(self.size // 4):
            self.put_cell(self.TRAP, margin=2)
        self.player = self.put_cell(FLOOR)

    def apply_action(self, action):
        if self.grid[target := self.get_neighbor(self.player, action)] != WALL:
            self.player = target
        if self.grid[self.player] == self.GEM:
            self.grid[self.player] = FLOOR
        if self.grid[self.player] == self.TRAP:
            return -1
        return 1 if self.grid[self.player] == EXIT and self.GEM not in self.grid else None


class Crates(GridGame):
    """Push every crate onto a target. Walls, targets, crates and the player have a binary channel each."""

    CRATE, TARGET = 4, 5

    def generate_layout(self):
        self.crates = {self.put_cell(self.CRATE, margin=2) for _ in range(self.item_count)}
        for _ in range(self.item_count):
            self.put_cell(self.TARGET)
        self.player = self.put_cell(FLOOR)

    def observe(self):
        layers = np.zeros((self.size, self.size, 4), np.int64)
        layers[..., 0], layers[..., 1] = self.grid == WALL, self.grid == self.TARGET
        layers[*zip(*self.crates, strict=True), 2] = layers[*self.player, 3] = 1
        return layers

    def apply_action(self, action):
        target = self.get_neighbor(self.player, action)
        if target in self.crates:
            beyond = self.get_neighbor(target, action)
            if self.grid[beyond] != WALL and beyond not in self.crates:
                self.crates ^= {target, beyond}
        if self.grid[target] != WALL and target not in self.crates:
            self.player = target
        return 1 if all(self.grid[crate] == self.TARGET for crate in self.crates) else None


class Gates(GridGame):
    """Stepping on the switch opens or closes all gates in the wall before the exit."""

    SWITCH, CLOSED, OPEN = 4, 5, 6

    def generate_layout(self):
        column = int(self.np_random.integers(3, self.size - 2))
        for _ in range(self.item_count):
            self.put_cell(self.CLOSED, [column])
        self.grid[self.grid[:, column] == FLOOR, column] = WALL
        self.put_cell(self.SWITCH, range(1, column))
        self.put_cell(EXIT, range(column + 1, self.size - 1))
        self.player = self.put_cell(FLOOR, range(1, column))

    def apply_action(self, action):
        if self.grid[target := self.get_neighbor(self.player, action)] not in (WALL, self.CLOSED):
            self.player = target
            if self.grid[target] == self.SWITCH:
                gates = np.isin(self.grid, (self.CLOSED, self.OPEN))
                self.grid[gates] = self.CLOSED + self.OPEN - self.grid[gates]
        return 1 if self.grid[self.player] == EXIT else None


class Forest(GridGame):
    """Fell all trees. A move turns the player, whose value shows its heading, and action 4 fells ahead."""

    action_count = 5
    TREE, FIRST_HEADING = 4, 10

    def generate_layout(self):
        for _ in range(self.item_count):
            self.put_cell(self.TREE)
        self.player, self.heading = self.put_cell(FLOOR), int(self.np_random.integers(4))

    def observe(self):
        grid = self.grid.copy()
        grid[self.player] = self.FIRST_HEADING + self.heading
        return grid

    def apply_action(self, action):
        self.heading = action if action < 4 else self.heading
        target = self.get_neighbor(self.player, self.heading)
        if action < 4 and self.grid[target] == FLOOR:
            self.player = target
        if action == 4 and self.grid[target] == self.TREE:
            self.grid[target] = FLOOR
        return None if self.TREE in self.grid else 1


class Tolls(GridGame):
    """Each barrier before the exit costs a coin. The number of coins is a scalar of the observation."""

    COIN, BARRIER = 4, 5

    def generate_layout(self):
        columns = range(self.size - 1 - 2 * self.item_count, self.size - 2, 2)
        for column in columns:
            self.put_cell(self.BARRIER, [column])
            self.grid[self.grid[:, column] == FLOOR, column] = WALL
            self.put_cell(self.COIN, range(1, columns[0]))
        self.put_cell(EXIT, [self.size - 2])
        self.player, self.coin_count = self.put_cell(FLOOR, range(1, columns[0])), 0

    def observe(self):
        return {"grid": super().observe(), "coins": self.coin_count}

    def apply_action(self, action):
        value = self.grid[target := self.get_neighbor(self.player, action)]
        if value == WALL or (value == self.BARRIER and not self.coin_count):
            return None
        self.player = target
        if value in (self.COIN, self.BARRIER):
            self.coin_count += 1 if value == self.COIN else -1
            self.grid[target] = FLOOR
        return 1 if value == EXIT else None


class Portals(GridGame):
    """A wall separates the player from the exit. Entering one portal leads to the other."""

    PORTAL = 4

    def generate_layout(self):
        self.grid[:, column := self.size // 2] = WALL
        sides = range(1, column), range(column + 1, self.size - 1)
        self.portals = [self.put_cell(self.PORTAL, side) for side in sides]
        self.put_cell(EXIT, sides[1])
        self.player = self.put_cell(FLOOR, sides[0])

    def apply_action(self, action):
        if (target := self.get_neighbor(self.player, action)) in self.portals:
            self.player = self.portals[1 - self.portals.index(target)]
        elif self.grid[target] != WALL:
            self.player = target
        return 1 if self.grid[self.player] == EXIT else None


class IcePatches(GridGame):
    """The player slides while it is on ice. Pits lose."""

    ICE, PIT = 4, 5

    def generate_layout(self):
        interior = self.grid[1:-1, 1:-1]
        while True:
            values = FLOOR, self.ICE, WALL, self.PIT
            interior[:] = self.np_random.choice(values, interior.shape, p=(0.35, 0.55, 0.05, 0.05))
            if np.count_nonzero(interior == FLOOR) > 1:
                self.put_cell(EXIT)
                self.player = self.put_cell(FLOOR)
                if self.is_exit_reachable():
                    return

    def apply_action(self, action):
        while self.grid[target := self.get_neighbor(self.player, action)] != WALL:
            self.player = target
            if self.grid[target] != self.ICE:
                break
        return {EXIT: 1, self.PIT: -1}.get(self.grid[self.player])


class Cracks(Gems):
    """Gems, with cracked cells that become traps once the player leaves them."""

    CRACK = 6

    def generate_layout(self):
        super().generate_layout()
        for _ in range(self.item_count):
            self.put_cell(self.CRACK, range(2, self.size - 1, 2))
        self.player = self.put_cell(FLOOR)

    def apply_action(self, action):
        source, reward = self.player, super().apply_action(action)
        if source != self.player and self.grid[source] == self.CRACK:
            self.grid[source] = self.TRAP
        return reward


class Scores(Gems):
    """Gems, observed with a score of 10 for each gem and the number of steps."""

    def observe(self):
        score = 10 * (self.item_count - np.count_nonzero(self.grid == self.GEM))
        return {"grid": super().observe(), "score": score, "time": self.step_count}


class Rooms(GridGame):
    """A row of rooms. Each but the last has a TRIGGER, with a TARGET of its colour on the way to the next."""

    TRIGGER, TARGET, COLOR_COUNT = 4, 5, 3

    def generate_layout(self):
        self.colors = np.zeros_like(self.grid)
        walls = np.linspace(0, self.size - 1, self.item_count + 2).astype(int).tolist()
        rooms = [range(left + 1, right) for left, right in pairwise(walls)]
        for index, color in enumerate(self.np_random.permutation(self.COLOR_COUNT)[: self.item_count] + 1):
            self.colors[self.put_target(walls[index + 1], rooms[index + 1])] = color
            self.grid[self.grid[:, walls[index + 1]] == FLOOR, walls[index + 1]] = WALL
            self.colors[self.put_cell(self.TRIGGER, rooms[index])] = color
        self.put_cell(EXIT, rooms[-1])
        self.player = self.put_cell(FLOOR, rooms[0])

    def put_target(self, wall_column, next_room):
        return self.put_cell(self.TARGET, [wall_column])

    def find_cells(self, values, color):
        return np.isin(self.grid, values) & (self.colors == color)

    def observe(self):
        grid = np.stack([self.grid, self.colors], -1)
        grid[self.player] = PLAYER, 0
        return grid


class Keys(Rooms):
    """A door opens once the key of its colour has been collected. The inventory is not observed."""

    def apply_action(self, action):
        value = self.grid[target := self.get_neighbor(self.player, action)]
        if value == WALL or (
            value == self.TARGET and self.find_cells(self.TRIGGER, self.colors[target]).any()
        ):
            return None
        self.player = target
        if value in (self.TRIGGER, self.TARGET):
            self.grid[target], self.colors[target] = FLOOR, 0
        return 1 if value == EXIT else None


class Levers(Rooms):
    """Entering a lever opens or closes the gate of its colour."""

    OPEN = 6

    def apply_action(self, action):
        if (value := self.grid[target := self.get_neighbor(self.player, action)]) in (WALL, self.TARGET):
            return None
        self.player = target
        if value == self.TRIGGER:
            gates = self.find_cells((self.TARGET, self.OPEN), self.colors[target])
            self.grid[gates] = self.TARGET + self.OPEN - self.grid[gates]
        return 1 if value == EXIT else None


class Warps(Rooms):
    """An entrance leads to the pad of its colour in the next room."""

    def put_target(self, wall_column, next_room):
        return self.put_cell(self.TARGET, next_room)

    def apply_action(self, action):
        value = self.grid[target := self.get_neighbor(self.player, action)]
        if value == self.TRIGGER:
            self.player = tuple(np.argwhere(self.find_cells(self.TARGET, self.colors[target]))[0])
        elif value != WALL:
            self.player = target
        return 1 if value == EXIT else None


class Pillars(Crates):
    """Crates, with inner walls only in layouts larger than 8, and a start that may be on a target."""

    def generate_layout(self):
        super().generate_layout()
        for _ in range(self.size * (self.size > 8)):
            row, column = self.put_cell(FLOOR, margin=2)
            if not self.grid[row - 2 : row + 3, column - 2 : column + 3].any():
                self.grid[row, column] = WALL
        self.player = tuple(self.np_random.choice(np.argwhere(np.isin(self.grid, (FLOOR, self.TARGET)))))


class Torus(Gems):
    """Gems, with a move into the border wall that continues at the opposite side."""

    def get_neighbor(self, cell, direction):
        return tuple((index - 1) % (self.size - 2) + 1 for index in super().get_neighbor(cell, direction))
