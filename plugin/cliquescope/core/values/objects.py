"""Values that Python has no type for: points, and what Neo4j holds that no kind does."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple


class _System(NamedTuple):
    name: str
    dimensions: int
    is_geographic: bool


_SYSTEMS = {
    7203: _System("cartesian", 2, False),
    9157: _System("cartesian-3d", 3, False),
    4326: _System("wgs-84", 2, True),
    4979: _System("wgs-84-3d", 3, True),
}
_AXES, _GEOGRAPHIC_AXES = ("x", "y", "z"), ("longitude", "latitude", "height")
POINT_FIELDS = (*_AXES, *_GEOGRAPHIC_AXES, "crs", "srid")
_MAP = re.compile(r"(?i)(?:point\s*\(\s*)?\{(.*)\}\s*\)?", re.DOTALL)
_WELL_KNOWN_TEXT = re.compile(r"(?i)(?:SRID=(\d+);)?POINT\s*Z?\s*\(([^(){}]*)\)")


@dataclass(frozen=True, order=True)
class Point:
    """A place in one of Neo4j's four coordinate systems. On the earth, `x` is the longitude.

    >>> print(Point.of({"latitude": 59.9, "longitude": 10.7}))
    point({x: 10.7, y: 59.9, crs: 'wgs-84'})
    """

    srid: int
    coordinates: tuple[float, ...]

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Point:
        """Make a point from the entries that Cypher's `point` takes, or raise a ValueError."""
        entries = {name.lower(): value for name, value in given.items() if value is not None}
        srid, name = entries.pop("srid", None), str(entries.pop("crs", "")).lower()
        axes = _AXES if "x" in entries else _GEOGRAPHIC_AXES
        if axes is _GEOGRAPHIC_AXES and "z" in entries:
            entries["height"] = entries.pop("z")
        if len(entries) < 2 or entries.keys() != set(axes[: len(entries)]):
            raise ValueError("a point has x and y, or longitude and latitude, and perhaps a height")
        coordinates = tuple(float(entries[axis]) for axis in axes[: len(entries)])
        for number, system in _SYSTEMS.items():
            if srid is not None or name:
                is_meant = str(number) == str(srid) or system.name == name
            else:
                is_meant = system.is_geographic == (axes is _GEOGRAPHIC_AXES)
            if is_meant and system.dimensions == len(coordinates):
                return cls(number, coordinates)._checked()
        raise ValueError(f"these coordinates do not fit the system {name or srid}")

    def _checked(self) -> Point:
        if not all(map(math.isfinite, self.coordinates)):
            raise ValueError("a point's coordinates are finite numbers")
        if self.is_geographic:
            longitude, latitude, *_ = self.coordinates
            if abs(longitude) > 180 or abs(latitude) > 90:
                raise ValueError("a longitude is within 180 degrees of 0, and a latitude within 90")
        return self

    @classmethod
    def parse(cls, text: str, system: Mapping[str, str] | None = None) -> Point:
        """Read a point as Neo4j, APOC or well-known text writes it. `system` is the default one."""
        entries: dict[str, Any]
        if found := _WELL_KNOWN_TEXT.fullmatch(text):
            srid, coordinates = found.groups()
            entries = dict(zip((*_AXES, "extra"), coordinates.split(), strict=False))
            entries["srid"] = srid
        elif found := _MAP.fullmatch(text):
            pairs = (entry.split(":") for entry in found[1].split(","))
            entries = {name.strip(" \"'"): value.strip(" \"'") for name, value in pairs}
            entries = {name: value for name, value in entries.items() if value != "null"}
        else:
            raise ValueError(f"{text!r} is no point")
        names_system = entries.get("srid") or entries.get("crs")
        return cls.of(entries if names_system else {**entries, **(system or {})})

    @property
    def is_geographic(self) -> bool:
        return _SYSTEMS[self.srid].is_geographic

    def fields(self) -> dict[str, Any]:
        """What a query can read of it."""
        found: dict[str, Any] = dict(zip(_AXES, self.coordinates, strict=False))
        if self.is_geographic:
            found |= zip(_GEOGRAPHIC_AXES, self.coordinates, strict=False)
        return found | {"crs": _SYSTEMS[self.srid].name, "srid": self.srid}

    def __str__(self) -> str:
        pairs = zip(_AXES, self.coordinates, strict=False)
        entries = "".join(f"{axis}: {value!r}, " for axis, value in pairs)
        return f"point({{{entries}crs: '{_SYSTEMS[self.srid].name}'}})"


@dataclass(frozen=True)
class Unsupported:
    """A value that no kind holds, such as a date in the year 20000. It can only be returned."""

    text: str

    def __str__(self) -> str:
        return self.text
