"""Field data on activity by age, read from tables as people keep them."""
