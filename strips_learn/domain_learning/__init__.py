"""Learning domains from state graphs."""
