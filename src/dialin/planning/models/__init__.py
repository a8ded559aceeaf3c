"""What a plan is made for: settings, moves, and how they act on a measured error."""
