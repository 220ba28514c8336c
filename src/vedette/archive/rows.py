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
    """A field called `box` is stored as JSON."""

    def __init__(self, connection: sqlite3.Connection, name: str, row_type: type[Row]) -> None:
        self._db, self._name, self._type = connection, name, row_type
        self._columns = [field.name for field in fields(row_type)]
        places = ", ".join("?" * len(self._columns))
        self._adding = f"REPLACE INTO {name} ({', '.join(self._columns)}) VALUES ({places})"

    def add(self, row: Row) -> int:
        return self._db.execute(self._adding, self._values(row)).lastrowid or 0

    def add_all(self, rows: Iterable[Row]) -> None:
        self._db.executemany(self._adding, map(self._values, rows))

    def update(self, row_id: object, **values: object) -> None:
        changes = ", ".join(f"{name} = :{name}" for name in values)
        self._db.execute(
            f"UPDATE {self._name} SET {changes} WHERE id = :id", values | {"id": row_id}
        )

    def remove(self, ids: Iterable[object]) -> int:
        statement = f"DELETE FROM {self._name} WHERE id = ?"
        return self._db.executemany(statement, [[each] for each in ids]).rowcount

    def find(self, **equal: object) -> list[Row]:
        """In the order of their ids."""
        where = " AND ".join(["true", *(f"{name} IS :{name}" for name in equal)])
        return self._select(f"WHERE {where} ORDER BY id", equal)

    def _values(self, row: Row) -> list[object]:
        values = vars(row)
        if "box" in values:
            values = values | {"box": json.dumps(values["box"])}
        return list(values.values())

    def _select(self, ending: str, values: Mapping[str, object] | Sequence[object]) -> list[Row]:
        cursor = self._db.execute(
            f"SELECT {', '.join(self._columns)} FROM {self._name} {ending}", values
        )
        rows = [dict(zip(self._columns, row, strict=True)) for row in cursor]
        for row in rows:
            if "box" in row:
                row["box"] = Box(*json.loads(row["box"]))
        return [self._type(**row) for row in rows]
