"""The operation in calendar time: the event model, and the four policies that it calls."""
