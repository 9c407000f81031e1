"""Canonical forms and automorphisms of sets of atoms, computed by BLISS."""

from collections.abc import Collection, Iterable, Sequence

import igraph
import numpy as np

from strips_learn.features.problem_context import ProblemContext
from strips_learn.model import Atom
from strips_learn.utils.bit_matrices import build_bit_matrix, build_row_bitsets


class AtomGraph:
    """`atoms` over the objects of `context`, as a vertex-coloured graph. `constants` are never renamed."""

    def __init__(self, context: ProblemContext, atoms: Iterable[Atom], constants: Collection[str]):
        self.objects, self.atoms = context.objects, sorted(atoms)
        object_to_index = context.object_to_index
        colors = [(name if name in constants else "", 0) for name in self.objects]
        edges = []
        for atom in self.atoms:
            for position, name in enumerate(atom[1:], 1):
                edges.append((len(colors), object_to_index[name]))
                if position > 1:
                    edges.append((len(colors), len(colors) - 1))
                colors.append((atom[0], position))
        color_to_index = {color: index for index, color in enumerate(sorted(set(colors)))}
        self._graph = igraph.Graph(len(colors), edges)
        self._colors = [color_to_index[color] for color in colors]
        self._constants = constants

    def compute_canonical_names(self) -> dict[str, str]:
        """Return a renaming of the objects under which isomorphic structures have equal atoms."""
        labeled = self._graph.copy()
        labeled.vs["original"] = range(len(self._colors))
        labeled = labeled.permute_vertices(self._graph.canonical_permutation(color=self._colors))
        order = [self.objects[vertex] for vertex in labeled.vs["original"] if vertex < len(self.objects)]
        return {name: str(index) for index, name in enumerate(order) if name not in self._constants}

    def compute_automorphisms(self) -> list[dict[str, str]]:
        """Return generators of the group of renamings that preserve the atoms."""
        return [
            {name: self.objects[image] for name, image in zip(self.objects, generator, strict=False)}
            for generator in self._graph.automorphism_group(color=self._colors)
        ]


def compute_orbit_representatives(states: Sequence[int], permutations: Iterable[Sequence[int]]) -> list[int]:
    """Return, for each of `states`, the lowest index in its orbit under the `permutations` of atoms."""
    state_to_index = {state: index for index, state in enumerate(states)}
    images = []
    for permutation in permutations:
        permuted = build_row_bitsets(build_bit_matrix(states, len(permutation))[:, permutation])
        images.append(np.array(list(map(state_to_index.get, permuted, range(len(states))))))
    representatives = np.arange(len(states))
    while True:
        previous = representatives.copy()
        for image in images:
            representatives = np.minimum(representatives, representatives[image])
            np.minimum.at(representatives, image, representatives.copy())
        representatives = representatives[representatives]
        if (representatives == previous).all():
            return representatives.tolist()
