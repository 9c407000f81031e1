"""General value functions by relational graph neural networks. They need the extra `neural`."""
