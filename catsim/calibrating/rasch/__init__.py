"""Right-or-wrong items from a response file."""
