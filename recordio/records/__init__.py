"""Framed records and the files that hold them. Nothing here parses a payload or needs NumPy."""
