"""What an import returns."""


class Imported(int):
    """The number of new rows, which also says how the table was read."""

    used: dict[str, list[str]]
    """The columns that were read, by role."""
    unused: list[str]
    early: int
    """How many outcomes of an export were left for later, as older tickets were still open."""
