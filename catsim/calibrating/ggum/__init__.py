"""Ideal-point statements from a response file."""
