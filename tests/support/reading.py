"""Short ways to read text and to look at the result."""

import io

import tidl_logparse as tl
from tidl_logparse.tables.frames import rows_of
from tidl_logparse.tables.schema import TABLES


def read_text(text, **options):
    return tl.read(io.BytesIO(text.encode() if isinstance(text, str) else text), **options)


def codes(run, severity=None):
    return [row.code for row in run.findings.itertuples() if severity in (None, row.severity)]


def content(run):
    """Every table, without the columns that say where a row was read."""
    tables = {name: getattr(run, name).drop(columns=["source", "line"], errors="ignore") for name in TABLES}
    return {"verdict": run.verdict, **{name: rows_of(table) for name, table in tables.items()}}


def values(table, *columns):
    return [list(row.values()) for row in rows_of(table[list(columns)])]
