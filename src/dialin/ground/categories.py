"""A context's values as text, so that a chooser and its clients name a segment alike."""

_BLANKS = ("None", "nan", "<NA>")  # The last two mark a data frame's empty cells.


def category(value: object) -> str | None:
    """Return "true" for True and "3" for 3.0, or None for a blank."""
    if isinstance(value, str):
        return str(value)
    if isinstance(value, float) and value.is_integer():
        value = int(value)  # One empty cell turns a column of whole numbers into floats.
    text = str(value)
    return None if text in _BLANKS else {"True": "true", "False": "false"}.get(text, text)
