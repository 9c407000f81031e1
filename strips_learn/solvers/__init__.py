"""SAT solver wrappers and hitting set solvers."""
