"""The SAT learner for graphs with opaque nodes and labeled edges."""
