"""Goal rules: lifted control knowledge for achieving the goal literals of a problem one at a time.

Terms that start with "?" are variables; the others are constants of the domain. A goal literal is *secured*
once it is true and all goals ordered before it are secured. It is *open* if it is false and all goals
ordered before it are secured.
"""

from dataclasses import dataclass

from strips_learn.model.strips import Action, Literal


def get_type_predicate(type_name: str) -> str:
    """Return the unary predicate that holds for the objects of a type. PDDL cannot declare it."""
    return f":type {type_name}"


@dataclass(frozen=True)
class GoalPattern:
    """The goal literals that match `goal` under a binding for which `conditions` hold initially."""

    goal: Literal
    conditions: tuple[Literal, ...] = ()


@dataclass(frozen=True)
class GoalOrdering:
    """Goals matching `earlier` precede the goals matching `later` that agree on the shared variables."""

    earlier: GoalPattern
    later: GoalPattern


@dataclass(frozen=True)
class EagerRule:
    """Apply `action` as soon as it is applicable and, if there is a `goal`, that literal is open."""

    action: Action
    goal: Literal | None = None


@dataclass(frozen=True)
class MacroRule:
    """If `goal` is open and `conditions` hold, then `actions` achieve `goal`."""

    goal: Literal
    conditions: tuple[Literal, ...]
    actions: tuple[Action, ...]


@dataclass(frozen=True)
class GoalRules:
    """Eager rules and macro rules are each tried in the order given."""

    orderings: tuple[GoalOrdering, ...] = ()
    eager_rules: tuple[EagerRule, ...] = ()
    macro_rules: tuple[MacroRule, ...] = ()

    def __len__(self) -> int:
        return len(self.orderings) + len(self.eager_rules) + len(self.macro_rules)
