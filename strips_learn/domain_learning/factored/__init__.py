"""The factored learner: state variables from the structure of the graphs, then schemas over them."""
