"""Rewrites of a learned model that preserve its state graphs."""
