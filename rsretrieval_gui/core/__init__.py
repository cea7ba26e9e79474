"""Plain types and the root error, shared by every other package."""
