"""The types of the query language."""

from enum import StrEnum


class Type(StrEnum):
    """What a value is. Messages name a type by its text."""

    NULL = "null"
    BOOLEAN = "boolean"
    INTEGER = "integer"
    FLOAT = "float"
    TEXT = "text"
    DATE = "date"
    DATETIME = "datetime"
    """A date and a time, with no offset."""
    INSTANT = "instant"
    TIME = "time"
    ZONED_TIME = "zoned_time"
    DURATION = "duration"
    POINT = "point"
    LIST = "list"
    MAP = "map"
    NODE = "node"
    RELATIONSHIP = "relationship"
    PATH = "path"
    OTHER = "other"


NUMBER = frozenset({Type.INTEGER, Type.FLOAT})
MOMENT = frozenset({Type.DATE, Type.DATETIME, Type.INSTANT, Type.TIME})
ENTITY = frozenset({Type.NODE, Type.RELATIONSHIP})
