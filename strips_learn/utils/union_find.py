"""A disjoint-set data structure."""

from collections.abc import Hashable


class UnionFind[Item: Hashable]:
    """Union-find with path halving. Every item starts as a singleton set."""

    def __init__(self) -> None:
        self._parents: dict[Item, Item] = {}

    def __getitem__(self, item: Item) -> Item:
        """Return the representative of the set of `item`."""
        parents = self._parents
        while item in parents:
            parent = parents[item]
            parents[item] = grandparent = parents.get(parent, parent)
            item = grandparent
        return item

    def union(self, first: Item, second: Item) -> bool:
        """Merge two sets under the representative of `first`, and return whether they were disjoint."""
        first, second = self[first], self[second]
        if first != second:
            self._parents[second] = first
        return first != second
