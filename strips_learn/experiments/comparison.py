"""Comparing two tasks on the items that both ran: coverage, speed, plan cost and the IPC quality score."""

from collections.abc import Sequence
from statistics import geometric_mean

from strips_learn.experiments.store import Row
from strips_learn.utils.grouping import group_by


def compare_tasks(rows: Sequence[Row], first_task: str, second_task: str) -> list[dict[str, object]]:
    """Return a record for each case, and one for all cases, over the items that have one run of each task.

    The total costs, and the ratios of `second_task` to `first_task`, cover the items that both solve.
    """
    pairs = []
    for item_rows in group_by(rows, lambda row: (row["case"], row["item"])).values():
        runs = group_by(item_rows, lambda row: row["task"])
        if len(runs.get(first_task, ())) == len(runs.get(second_task, ())) == 1:
            pairs.append((runs[first_task][0], runs[second_task][0]))
    groups = [*group_by(pairs, lambda pair: pair[0]["case"]).items(), ("all", pairs)] if pairs else []
    records = []
    for case, group in groups:
        record: dict[str, object] = {"Case": case, "Items": len(group)}
        for index, task in enumerate((first_task, second_task)):
            record[f"Solved: {task}"] = sum(pair[index]["status"] == "solved" for pair in group)
            record[f"Quality: {task}"] = sum(_compute_quality(pair[index], pair) for pair in group)
        solved = [pair for pair in group if pair[0]["status"] == pair[1]["status"] == "solved"]
        for index, task in enumerate((first_task, second_task)):
            costs = [pair[index]["cost"] for pair in solved]
            is_numeric = costs and all(isinstance(cost, int | float) for cost in costs)
            record[f"Cost: {task}"] = sum(costs) if is_numeric else None
        for heading, key in (("Time ratio", "seconds"), ("Cost ratio", "cost")):
            ratios = [b[key] / a[key] for a, b in solved if _is_positive(a[key]) and _is_positive(b[key])]
            record[heading] = geometric_mean(ratios) if ratios else None
        records.append(record)
    return records


def _is_positive(value: object) -> bool:
    return isinstance(value, int | float) and value > 0


def has_cost(row: Row) -> bool:
    """Return whether `row` is solved at a positive cost."""
    return row["status"] == "solved" and _is_positive(row["cost"])


def _compute_quality(row: Row, runs: Sequence[Row]) -> float:
    """Return the least cost among the solved `runs` divided by the cost of `row`, or 0 if it is unsolved."""
    if row["status"] != "solved":
        return 0.0
    costs = [run["cost"] for run in runs if has_cost(run) or (run["status"], run["cost"]) == ("solved", 0)]
    return float(min(costs) / row["cost"]) if _is_positive(row["cost"]) else 1.0
