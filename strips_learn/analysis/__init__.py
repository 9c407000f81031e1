"""Renaming a model and asking it causal questions."""
