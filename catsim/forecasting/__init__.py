"""Forecasts: where a real field test stands, and the event model run on from there."""
