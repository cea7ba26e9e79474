"""The closer look, which turns a first ranking of tiles into single things and a count."""
