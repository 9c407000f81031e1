"""Agents that learn a lifted model of a Gymnasium environment, and plan with it in larger layouts."""
