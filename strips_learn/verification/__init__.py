"""Verification of a given domain against state graphs: one verifier for each kind of input."""
