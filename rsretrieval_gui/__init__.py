"""Find look-alike tiles in optical and SAR imagery. The Python API is `rsretrieval_gui.api`."""
