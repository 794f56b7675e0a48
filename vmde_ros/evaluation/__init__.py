"""Scoring estimates against true depth."""
