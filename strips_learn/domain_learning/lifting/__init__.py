"""From observed changes to arguments, effects and common literals, for scenes and for trajectories."""
