"""State variables and ground actions of an opaque graph, shared by the factored learner and verifier."""
