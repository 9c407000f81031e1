"""What the name of a CSV column, an attribute or a predicate means."""

import re
from collections.abc import Iterable
from functools import lru_cache

LABEL_NAMES = ("label", "action", "edge_label", "action_name", "name", "event", "operator")
"""The names under which labels are read, in order of precedence."""

_NON_LABEL_NAME = re.compile(
    r"|id|key|index|unnamed(_\d+)?|weight|cost|count|step|t|time(stamp)?|colou?r|description|url"
    r"|directed|source(port)?|target(port)?"
)
_NAME_TO_MARK = {
    **dict.fromkeys(("initial", "init", "start"), "initial"),
    **dict.fromkeys(("goal", "goal_reached", "reached_goal", "at_goal", "success", "solved"), "goal"),
    **dict.fromkeys(("terminal", "terminals", "terminated", "done", "dones"), "terminal"),
    "ambiguous": "ambiguous",
    "unexpanded": "unexpanded",
}
_MARK_TO_PATTERN = {
    "goal": re.compile(r"goal|(?<![a-z])(success(ful)?|solved|won|win|accepting)(?![a-z])"),
    "terminal": re.compile(
        r"terminal|terminat|dead_?end|game_?over|absorbing|episode_end|(?<![a-z])(dones?|final)(?![a-z])"
        r"|^(is_)?(dead|finished|last)$"
    ),
    "initial": re.compile(r"(?<![a-z])(initials?|start_(node|state)s?)(?![a-z])"),
}


@lru_cache(maxsize=1024)
def normalize_name(name: str) -> str:
    """Return `name` in snake case: `isGoal`, `Is goal?` and `is-goal` give `is_goal`."""
    return "_".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()))


def parse_mark_name(name: str) -> str | None:
    """Return the mark that `name` denotes, or None."""
    return _NAME_TO_MARK.get(normalize_name(name).removeprefix("is_"))


def find_similar_mark(name: str) -> str | None:
    """Return the mark that `name` resembles, as `goal_states` resembles `goal`, or None."""
    normalized = normalize_name(name)
    similar = (mark for mark, pattern in _MARK_TO_PATTERN.items() if pattern.search(normalized))
    return next(similar, None)


def find_possible_labels(names: Iterable[str]) -> list[str]:
    """Return those of the unread `names` that could hold the labels of an otherwise unlabelled graph."""
    return [name for name in names if not _NON_LABEL_NAME.fullmatch(normalize_name(name))]
