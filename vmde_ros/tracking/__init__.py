"""Odometry refined by tracked corners, for training and for parallax alike."""
