"""Write the files beside this one. It needs PyArrow, which the tests do not."""

from pathlib import Path

import pandas as pd

START = "2024-01-15 09:00"
INDEXES = {
    "filtered": pd.Index([3, 10, 400]),
    "named": pd.Index([3, 400, 10], name="rowno"),
    "offset": pd.date_range(START, periods=3, freq="h", tz="+05:30"),
    "months": pd.period_range(START, periods=3, freq="M"),
    "quarters": pd.period_range(START, periods=3, freq="Q"),
    "weeks": pd.period_range(START, periods=3, freq="W-WED"),
    "hours": pd.period_range(START, periods=3, freq="h", name="when"),
}
for name, index in INDEXES.items():
    frame = pd.DataFrame({"a": [5, 3, 9], "b": [2, 8, 1]}, index)
    frame.to_parquet(Path(__file__).with_name(f"{name}.parquet"))
