"""A set's pictures as tiles, and the tiles as a contact sheet or a page."""
