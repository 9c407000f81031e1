"""Files to and from the types of model."""
