"""From a model to its best moves, and the questions that a plan answers."""
