"""Extractors: pixels into feature maps. Arrays in, arrays out."""
