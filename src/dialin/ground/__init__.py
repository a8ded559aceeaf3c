"""What the tools share: the one description of a knob, a goal, a quantity, a scale and a clock."""
