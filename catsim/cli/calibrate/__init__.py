"""`catsim calibrate`: a subcommand for each model."""
