"""Footage and public data sets, written as bags."""
