"""Games: models whose parameters are set by how the population behaves."""
