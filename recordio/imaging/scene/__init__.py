"""What a record shows: its pictures, with their label, masks and boxes."""
