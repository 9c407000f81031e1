"""Learning a domain from state-action trajectories, whose states are fully observed scenes."""
