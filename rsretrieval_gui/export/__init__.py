"""Writing mosaics, vector files, rasters and reports from plain values."""
