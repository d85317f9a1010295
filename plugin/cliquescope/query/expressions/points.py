"""Points: making them, taking them apart, and the distance between two."""

import math
from typing import Any

from cliquescope.core.errors import QueryError
from cliquescope.core.values.objects import Point
from cliquescope.query.expressions.overloads import rowwise
from cliquescope.query.values.types import Type

_EARTH_RADIUS_METERS = 6_378_140  # As Neo4j has it.


@rowwise("point", Type.MAP)
def _point(entries: dict[str, Any]) -> Point | None:
    if None in entries.values():
        return None
    if any(type(value) not in (int, float) for name, value in entries.items() if name != "crs"):
        raise QueryError("This is not a valid point: its coordinates are numbers")
    try:
        return Point.of(entries)
    except ValueError as error:
        raise QueryError(f"This is not a valid point: {error}") from None


def field(name: str, point: Point) -> Any:
    fields = point.fields()
    if name not in fields:
        raise QueryError(f"A point in {fields['crs']} has no field `{name}`")
    return fields[name]


@rowwise("point.distance", Type.POINT, Type.POINT)
def _distance(first: Point, second: Point) -> float | None:
    """Measure the distance between two points, or give None if their coordinate systems differ.

    On the earth it is in meters, along a great circle at the two points' mean height.
    """
    if first.srid != second.srid:
        return None
    if not first.is_geographic:
        return math.dist(first.coordinates, second.coordinates)
    (x1, y1, height1), (x2, y2, height2) = (
        (*point.coordinates, 0.0)[:3] for point in (first, second)
    )
    x1, y1, x2, y2 = map(math.radians, (x1, y1, x2, y2))
    haversine = (
        math.sin((y2 - y1) / 2) ** 2 + math.cos(y1) * math.cos(y2) * math.sin((x2 - x1) / 2) ** 2
    )
    angle = 2 * math.asin(math.sqrt(min(1.0, haversine)))
    return math.hypot(angle * (_EARTH_RADIUS_METERS + (height1 + height2) / 2), height1 - height2)
