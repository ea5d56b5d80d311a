"""The models that ship with playjax, written in the engine's public terms."""
