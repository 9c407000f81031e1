"""State space expansion, isomorphism, and validation of plans and models."""
