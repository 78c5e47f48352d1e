"""Sample sizes and dates from formulas, without simulating."""
