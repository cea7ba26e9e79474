"""The scenes on screen: imagery, what is drawn on it, and the tools that draw."""
