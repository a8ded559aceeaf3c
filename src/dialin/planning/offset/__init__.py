"""Plans for a fixed offset that cannot be seen, only ruled out."""
