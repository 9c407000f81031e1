"""General data structures and process utilities."""
