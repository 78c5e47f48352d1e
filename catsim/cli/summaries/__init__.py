"""The screens that follow a run and a study."""
