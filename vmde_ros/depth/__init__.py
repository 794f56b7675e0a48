"""From frames to calibrated depth."""
