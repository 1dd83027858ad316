"""One module or package an input format."""
