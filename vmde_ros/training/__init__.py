"""Learning the single-image network from unlabelled bags."""
