"""Grounding, relaxed reachability and invariant synthesis."""
