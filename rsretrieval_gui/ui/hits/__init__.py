"""The grid of ranked tiles, and all that is done with them."""
