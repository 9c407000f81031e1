"""Answer set programs, shipped as package data."""
