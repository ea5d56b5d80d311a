"""Independent answers for the tests. Nothing here uses the engine's own arithmetic."""
