"""The hashes that the FCHNN paper compares with, as encoders for rsretrieval."""
