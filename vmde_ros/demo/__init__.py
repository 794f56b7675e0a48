"""A simulated robot that drives the live node."""
