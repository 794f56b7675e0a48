"""Cameras, poses and point covariance."""
