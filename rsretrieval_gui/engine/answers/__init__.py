"""What is made of a search's results: heatmaps, sites and files."""
