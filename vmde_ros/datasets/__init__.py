"""Public data sets, as downloaded, written as bags."""
