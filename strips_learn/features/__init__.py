"""Description logic: syntax, evaluation and pool generation."""
