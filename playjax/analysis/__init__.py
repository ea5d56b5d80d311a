"""Front doors: they validate, compute in float64 and return NumPy or xarray, for any model."""
