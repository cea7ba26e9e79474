"""Scenes into stored feature maps, and reading those back."""
