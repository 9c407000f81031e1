"""The lazy SAT encoding of a state graph that the learner and the verifier share."""
