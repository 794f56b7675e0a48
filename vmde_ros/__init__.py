"""Metric monocular depth that says where it can be trusted."""
