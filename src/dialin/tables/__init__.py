"""The one reader of tables, as people and spreadsheets save them, and the one writer.

A source becomes a `Table` of columns, each of numbers or of text. What the text means, and what
each column is for, is settled only when it is asked for.
"""

from dialin.tables.series import Series, read_series
from dialin.tables.table import Source, Table, read_table
from dialin.tables.times import Times
from dialin.tables.writing import write_table

__all__ = ["Series", "Source", "Table", "Times", "read_series", "read_table", "write_table"]
