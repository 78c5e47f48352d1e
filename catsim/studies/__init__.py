"""Replications over a grid of conditions."""
