"""The ASP learner: clingo on `encodings/domain.lp` and the user's rules."""
