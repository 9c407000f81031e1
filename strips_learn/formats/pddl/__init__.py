"""PDDL domains and problems: STRIPS with types, constants, equality and negative conditions."""

from strips_learn.formats.pddl.reader import parse_domain, parse_problem, read_domain, read_problem
lazy from strips_learn.formats.pddl.writer import format_domain, format_problem

__all__ = ["format_domain", "format_problem", "parse_domain", "parse_problem", "read_domain", "read_problem"]
