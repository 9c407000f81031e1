"""Observations and actions in the cells of a table. A malformed one raises ValueError."""

import re
import unicodedata
from collections.abc import Collection, Sequence
from itertools import compress

from strips_learn.formats.spreadsheet import unescape_cell
from strips_learn.formats.traces import parse_action
from strips_learn.formats.trajectories.builder import AtomIndex, Memo
from strips_learn.model import Atom
from strips_learn.utils.text import quote_text

MAX_COMPONENT_VALUES = 64

_ITEM = re.compile(r"""\([^()]*\)|"[^"]*"|'[^']*'|[^\s,;|()\[\]{}"']++(?:\([^()]*\))?|[()"']""")
_INNER_LIST = re.compile(r"\[[^\[\]]*\]")
_NESTED_LIST = re.compile(r"\s*\[\s*\[")
_NUMBER = r"[-+]?\d[\d.]*+(?:e[-+]?\d++)?"
_VECTOR = re.compile(rf"\s*[\[(]?\s*{_NUMBER}(?:[\s,]++{_NUMBER})*+[\s,]*[\])]?\s*")
_IDENTIFIER = re.compile(r"\s*[^\s,;|()\[\]{}]*\s*")


def parse_atom(text: str) -> Atom:
    """Return the lower-case atom or action of `(on a b)`, `on(a,b)`, `on a b` or `["on", "a", "b"]`."""
    text = unescape_cell(unicodedata.normalize("NFKC", text).strip()).strip("\"'").lower()
    if text[:1] + text[-1:] == "[]" or (text[:1] + text[-1:] == "()" and "," in text):
        atom = tuple(word for part in text[1:-1].split(",") if (word := part.strip().strip("\"'")))
    else:
        atom = parse_action(text if "(" in text else f"({text})") or ()
    if not atom or text.endswith(":"):
        raise ValueError(f"expected name(object,...) or (name object...), found {quote_text(text)}")
    if atom[0] == "not":
        raise ValueError("an observation lists the true atoms; leave out those that are false")
    return atom


def is_identifier(text: str) -> bool:
    """Return whether `text` is one word or number, which names a state and does not describe it."""
    return bool(_IDENTIFIER.fullmatch(text))


def is_vector(text: str) -> bool:
    return bool(_VECTOR.fullmatch(text))


def parse_vector(text: str) -> list[float]:
    if not is_vector(text):
        raise ValueError(f"expected a vector of integers, as in the first row, found {quote_text(text)}")
    return list(map(float, re.findall(_NUMBER, text)))


class TextDecoder:
    """Turns a list of atoms as text into their indices in `atom_index`."""

    constants: tuple[str, ...] = ()

    def __init__(self, atom_index: AtomIndex):
        self._get_index = Memo[str, int](lambda text: atom_index[parse_atom(text)]).__getitem__
        self._last_text, self._last_atoms = "", frozenset[int]()

    def decode_observation(self, text: str) -> frozenset[int]:
        if text != self._last_text:
            if _NESTED_LIST.match(text):
                items = _INNER_LIST.findall(text)
            else:
                items = _ITEM.findall(text[10:-1] if text.startswith("frozenset(") else text)
            self._last_text, self._last_atoms = text, frozenset(map(self._get_index, items))
        return self._last_atoms


class VectorDecoder:
    """Turns a vector into indices in `atom_index`, given all `values` that each component takes.

    A component with the values 0 and 1 is the atom in `names`, such as (obs0). Any other is a predicate
    whose argument is a constant, as in (obs1 v3), and the static relation `next` orders those constants.
    """

    def __init__(self, atom_index: AtomIndex, values: Sequence[Collection[float]], names: Sequence[str] = ()):
        if names and len(names) != len(values):
            raise ValueError(
                f"{len(names)} names are given for the {len(values)} components of an observation"
            )
        self._boolean_atoms = [-1] * len(values)
        self._component_to_atoms: dict[int, dict[float, int]] = {}
        integers: set[int] = set()
        for component, own_values in enumerate(values):
            atom = parse_atom(names[component]) if names else (f"obs{component}",)
            if len(own_values) > MAX_COMPONENT_VALUES or not all(float(v).is_integer() for v in own_values):
                raise ValueError(
                    f"component {component} of the observations is not one of at most {MAX_COMPONENT_VALUES} "
                    "integers; discretize it"
                )
            if set(own_values) <= {0, 1}:
                self._boolean_atoms[component] = atom_index[atom]
            else:
                integers.update(map(int, own_values))
                self._component_to_atoms[component] = {
                    v: atom_index[*atom, f"v{int(v)}"] for v in sorted(own_values)
                }
        self.constants = tuple(f"v{value}" for value in sorted(integers))
        self._static_atoms = frozenset(
            atom_index["next", f"v{value}", f"v{value + 1}"]
            for value in sorted(integers)
            if value + 1 in integers
        )

    def decode_observation(self, vector: Sequence[float]) -> frozenset[int]:
        if len(vector) != len(self._boolean_atoms):
            raise ValueError(
                f"the observation has {len(vector)} components, and others {len(self._boolean_atoms)}"
            )
        atoms = {*compress(self._boolean_atoms, vector)} - {-1}
        atoms.update([table[vector[component]] for component, table in self._component_to_atoms.items()])
        return self._static_atoms.union(atoms)
