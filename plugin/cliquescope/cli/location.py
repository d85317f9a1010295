"""The arguments with which every command finds its database."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from cliquescope.core.errors import CliquescopeError
from cliquescope.database import Database, connect

Db = Annotated[
    str,
    Parameter(
        help="A file, or a Neo4j URI (see NEO4J_USERNAME, NEO4J_PASSWORD and NEO4J_DATABASE)."
    ),
]


@Parameter(name="*", group="Connection")
@dataclass(frozen=True)
class Location:
    key: Annotated[
        tuple[str, ...], Parameter(help="A label's key, as Label=property. May be repeated.")
    ] = ()
    attributes: Annotated[
        Path | None, Parameter(help="The SQLite file for the local copy of attributes.")
    ] = None
    cache_mb: Annotated[
        int | None, Parameter(help="Most derived data to keep on disk. 0 keeps nothing there.")
    ] = None
    cluster: Annotated[str | None, Parameter(help="A Dask scheduler, as tcp://host:8786.")] = None
    partitions: Annotated[int | None, Parameter(help="How many shares a job has there.")] = None
    decisions: Annotated[
        str | None, Parameter(help="The URL of a database that keeps a team's decisions and fixes.")
    ] = None

    def connect(self, db: str) -> Database:
        if wrong := [setting for setting in self.key if "=" not in setting]:
            raise CliquescopeError(
                f"--key {wrong[0]} names no property", "write --key Label=property."
            )
        keys = dict(setting.split("=", 1) for setting in self.key)
        return connect(
            db,
            keys=keys or None,
            attributes=self.attributes,
            cache_mb=self.cache_mb,
            cluster=self.cluster,
            partitions=self.partitions,
            decisions=self.decisions,
        )


DEFAULT_LOCATION = Location()
