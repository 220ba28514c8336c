"""Tables whose columns are the fields of a dataclass."""

import json
import sqlite3
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields
from typing import Any, ClassVar, Generic, Protocol, TypeVar

from vedette.core.boxes import Box

# In a query, the values of a list that is passed as JSON.
LISTED = "(SELECT value FROM json_each(?))"


class _Dataclass(Protocol):
    __dataclass_fields__: ClassVar[dict[str, Any]]


Row = TypeVar("Row", bound=_Dataclass)


class Table(Generic[Row]):
    """Fields that hold a box are stored as JSON."""

    def __init__(self, connection: sqlite3.Connection, name: str, row_type: type[Row]) -> None:
        self._db, self._name, self._type = connection, name, row_type
        self._columns = [field.name for field in fields(row_type)]
        self._boxes = [field.name for field in fields(row_type) if field.type is Box]
        places = ", ".join("?" * len(self._columns))
        self._adding = f"REPLACE INTO {name} ({', '.join(self._columns)}) VALUES ({places})"

    def add(self, row: Row) -> int:
        return self._db.execute(self._adding, self._values(row)).lastrowid or 0

    def add_all(self, rows: Iterable[Row]) -> None:
        self._db.executemany(self._adding, map(self._values, rows))

    def update(self, row_id: object, **values: object) -> None:
        self.update_all([row_id], **values)

    def update_all(self, ids: Iterable[object], **values: object) -> None:
        changes = ", ".join(f"{name} = ?" for name in values)
        statement = f"UPDATE {self._name} SET {changes} WHERE id IN {LISTED}"
        self._db.execute(statement, [*values.values(), json.dumps(list(ids))])

    def remove(self, ids: Iterable[object]) -> int:
        statement = f"DELETE FROM {self._name} WHERE id = ?"
        return self._db.executemany(statement, [[each] for each in ids]).rowcount

    def find(self, **equal: object) -> list[Row]:
        """In the order of their ids."""
        where = " AND ".join(["true", *(f"{name} IS :{name}" for name in equal)])
        return self._select(f"WHERE {where} ORDER BY id", equal)

    def where(self, condition: str) -> list[Row]:
        return self._select(f"WHERE {condition}", ())

    def _values(self, row: Row) -> list[object]:
        values = vars(row)
        return list((values | {name: json.dumps(values[name]) for name in self._boxes}).values())

    def _select(self, ending: str, values: Mapping[str, object] | Sequence[object]) -> list[Row]:
        cursor = self._db.execute(
            f"SELECT {', '.join(self._columns)} FROM {self._name} {ending}", values
        )
        rows = [dict(zip(self._columns, row, strict=True)) for row in cursor]
        for row in rows:
            for name in self._boxes:
                row[name] = Box(*json.loads(row[name]))
        return [self._type(**row) for row in rows]


def upsert(connection: sqlite3.Connection, table: str, row: Mapping[str, object]) -> int:
    """Add a row, or change the one that has its id. Unlike REPLACE, this deletes nothing."""
    (row_id,) = connection.execute(
        f"INSERT INTO {table} ({', '.join(row)}) VALUES (:{', :'.join(row)}) "
        f"ON CONFLICT (id) DO UPDATE SET {', '.join(f'{name} = :{name}' for name in row)} "
        "RETURNING id",
        row,
    ).fetchall()[0]
    return int(row_id)


def remove_orphans(database: sqlite3.Connection) -> set[str]:
    """Do what foreign keys would have done while they were off. Returns the tables changed."""
    lost = set()
    while orphans := database.execute("PRAGMA foreign_key_check").fetchall():
        for table, row_id, *_ in orphans:
            database.execute(f"DELETE FROM {table} WHERE rowid = ?", [row_id])
            lost.add(table)
    return lost
