"""Ranking, transfer between modalities, feedback and metrics. Arrays in, arrays out."""
