"""The learner of domains whose predicates are description-logic expressions over scenes."""
