"""Import a table into a study, and say how it was read."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from dialin.contract import Learner
from dialin.recorded.exports import early_rows
from dialin.studies.columns import (
    EXPORTED,
    Columns,
    find_columns,
    is_export,
    segment_columns,
    with_roles,
)
from dialin.studies.exchange import read_rows
from dialin.studies.imported import Imported
from dialin.studies.ledger import Ledger
from dialin.studies.repeats import take_in
from dialin.tables import Table


def import_table(
    ledger: Ledger,
    whole: Table,
    learner: Learner[Any],
    *,
    context: Sequence[str],
    roles: Mapping[str, str],
    ignore: Sequence[str],
    all_rows: bool,
    dated: bool,
) -> Imported:
    roles = {"option" if role == "setting" else role: name for role, name in roles.items()}
    table = with_roles(whole.without(ignore), roles)
    columns = find_columns(table, learner, context, list(roles))
    rows = read_rows(table, columns, learner, dated=dated)
    early = early_rows(table) & (learner.kind == "chooser")
    ready = [row for row in rows if not early[row.index_in_table]]
    whole = with_roles(whole, roles)
    others = (
        read_rows(whole, other, learner, dated=dated)
        for other in _other_readings(whole, columns, learner)
    )
    imported = Imported(take_in(ledger, table, ready, others, learner, all_rows=all_rows))
    by_role = columns.by_role()
    used = {name for names in by_role.values() for name in names}
    used |= set(EXPORTED * is_export(table))
    imported.used = {role: [roles.get(n, n) for n in names] for role, names in by_role.items()}
    imported.unused = [name for name in whole.names if name and name not in used]
    imported.early = len(rows) - len(ready)
    return imported


def _other_readings(table: Table, columns: Columns, learner: Learner[Any]) -> list[Columns]:
    """How the same rows may have come in before: with other flags, or in an earlier release."""
    if learner.kind != "chooser" or is_export(table):
        return []
    pooled = replace(columns, segments=[], probability=table.find("probability"))
    unasked = replace(columns, segments=segment_columns(table, table.names))
    readings = [columns, unasked, pooled, replace(pooled, count=None)]
    return [one for index, one in enumerate(readings) if one not in readings[:index]][1:]
