"""Find look-alike tiles in optical and SAR imagery."""
