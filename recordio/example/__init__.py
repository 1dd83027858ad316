"""Examples as Python values and as columns, and what is known of their features."""
