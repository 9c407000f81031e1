"""Verification on graphs whose labels are ground actions."""
