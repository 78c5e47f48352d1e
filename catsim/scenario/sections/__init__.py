"""The sections of a scenario. Each checks itself; `feasibility` checks that they fit together."""
