"""Learning and checking general policies and sketches."""
