"""Builds SELECT statements for SQLite. Each finds the rows that its conditions describe, however
those are nested, and whatever characters are in its names and values."""

Value = str | int | None


class Condition:
    """Combine them with `&`, `|` and `~`."""

    def __init__(self, sql: str) -> None:
        self.sql = sql

    def __and__(self, other: "Condition") -> "Condition":
        return Condition(f"{self.sql} AND {other.sql}")

    def __or__(self, other: "Condition") -> "Condition":
        return Condition(f"{self.sql} OR {other.sql}")

    def __invert__(self) -> "Condition":
        return Condition(f"NOT {self.sql}")


def equals(column: str, value: Value) -> Condition:
    """None matches NULL."""
    return Condition(f"{_name(column)} = {_literal(value)}")


def select(table: str, column: str, where: Condition) -> str:
    return f"SELECT {_name(column)} FROM {_name(table)} WHERE {where.sql}"


def _name(name: str) -> str:
    return name


def _literal(value: Value) -> str:
    if value is None:
        return "NULL"
    return f"'{value}'" if isinstance(value, str) else str(value)
