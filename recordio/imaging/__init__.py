"""Encoded pictures as true pixels, and back."""
