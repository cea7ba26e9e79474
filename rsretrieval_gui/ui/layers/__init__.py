"""The map as a list of layers, each of which paints itself."""
