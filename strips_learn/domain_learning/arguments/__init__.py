"""The learner for graphs whose labels are ground actions."""
