"""What to load from which source. Manifests and the Python client both fill in these models."""

import re
from difflib import get_close_matches
from typing import Annotated, Any, Literal, Self

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, ValidationError, model_validator

from cliquescope.core.errors import LoadError, suggest
from cliquescope.core.loads.tables import OnConflict, OnMissing
from cliquescope.core.values.columns import Kind
from cliquescope.ingest.options import OnInvalid, ReadOptions

Name = Annotated[str, Field(min_length=1, max_length=1000, pattern=r"^[^\x00]*$")]
ColumnsSpec = list[Name] | dict[Name, str]
KeySpec = Name | Annotated[list[Name], Field(min_length=2)]
EndSpec = tuple[Name, KeySpec] | tuple[Name, KeySpec, Name]
OnAmbiguous = Literal["error", "skip"]


class Spec(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


class Derivation(Spec):
    """A column made from others. By default from the one whose name it takes."""

    column: Name | None = None
    join: list[Name] = []
    each: list[Name] = []
    digest: list[Name] = []
    split: Name | None = None
    trim: str | None = None
    pattern: Name | None = None
    null: list[str] = []

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if sum(map(bool, (self.column, self.join, self.each, self.digest))) > 1:
            raise ValueError("give only one of `column`, `join`, `each` and `digest`")
        return self


class SourceSpec(Spec):
    """One file, frame or URL. Its read options are written beside its other settings."""

    file: Any = Field(validation_alias=AliasChoices("file", "url"))
    options: ReadOptions

    @model_validator(mode="before")
    @classmethod
    def _collect_options(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        options = {name: given[name] for name in given.keys() & ReadOptions.__annotations__}
        return {name: given[name] for name in given.keys() - options} | {"options": options}


class TableSpec(SourceSpec):
    derive: dict[Name, Derivation] = {}
    where: Annotated[str, Field(min_length=1, max_length=2000)] | None = None
    on_invalid: OnInvalid = "error"


class NodeSpec(TableSpec):
    label: Name
    key: KeySpec
    key_name: Name | None = None
    attributes: ColumnsSpec | None = None
    exclude: list[Name] = []
    kinds: dict[str, Kind] = {}
    on_conflict: OnConflict = "error"
    labels: Name | None = None
    unscored: list[Name] | None = None
    written: list[Name] = []
    """Attributes whose values procedures wrote. An export says so."""
    partly_written: dict[Name, Name] = {}
    """Attributes that also hold a user's values, each with the column that marks the others."""


class EdgeSpec(TableSpec):
    type: Name
    source: EndSpec
    target: EndSpec
    key: Name | list[Name] | None = None
    properties: ColumnsSpec | None = None
    kinds: dict[str, Kind] = {}
    on_missing: OnMissing = "error"
    on_ambiguous: OnAmbiguous = "error"


class GraphSpec(SourceSpec):
    """Whole graphs and plain edge lists, which say themselves what they hold."""

    label: Name | None = None
    type: Name | None = None
    key: Name | list[Name] | None = None
    on_missing: OnMissing = "error"
    on_invalid: OnInvalid = "error"
    rename: dict[str, Name] = {}
    """New names for the properties of graph files. An export for neo4j-admin needs them."""


class PathSpec(Spec):
    """Links between the nodes of two labels that are linked to the same node of a third."""

    type: Name
    source: Name
    through: Name
    target: Name
    via: tuple[Name | None, Name | None] = (None, None)


class Entity(Spec):
    """A node that each row of a wide table names, or that the row itself is."""

    label: Name
    key: KeySpec | None = None
    by: Name | None = None
    row: Literal[True] | None = None
    key_name: Name | None = None
    attributes: ColumnsSpec = []
    kinds: dict[str, Kind] = {}
    unscored: list[Name] | None = None

    @model_validator(mode="after")
    def _has_one_identity(self) -> Self:
        if (self.key is None) == (self.row is None):
            raise ValueError("give either `key` or `row = true`")
        if self.by and self.attributes:
            raise ValueError("an entity that is found `by` an attribute takes no `attributes`")
        return self


class LinkSpec(Spec):
    type: Name
    source: str
    target: str


class WideSpec(TableSpec):
    """A wide table, each of whose rows names several entities and links them."""

    name: Name | None = None
    """Starts the keys of the nodes that rows are."""
    entities: dict[str, Entity]
    links: list[LinkSpec] = []
    on_conflict: OnConflict = "error"
    on_missing: OnMissing = "error"
    on_ambiguous: OnAmbiguous = "error"

    @model_validator(mode="after")
    def _links_name_entities(self) -> Self:
        for link in self.links:
            for end in (link.source, link.target):
                if end not in self.entities:
                    hint = suggest(end, self.entities, "entities")
                    raise ValueError(f"a link names the unknown entity `{end}`; {hint}")
        return self


class Manifest(Spec):
    nodes: list[NodeSpec] = []
    edges: list[EdgeSpec] = []
    tables: list[WideSpec] = []
    graphs: list[GraphSpec] = []
    paths: list[PathSpec] = []


_SETTINGS = {
    name
    for model in (NodeSpec, EdgeSpec, WideSpec, Entity, Derivation, PathSpec)
    for name in model.model_fields
}


def validated[SpecType: BaseModel](
    model: type[SpecType], given: dict[str, Any], place: str
) -> SpecType:
    """Check settings against a model, and report the one problem that explains most."""
    try:
        return model.model_validate(given)
    except ValidationError as error:
        problems = error.errors()
    # A misspelt setting also shows as a missing one; the misspelling is the cause.
    problem = next((other for other in problems if other["type"] == "extra_forbidden"), problems[0])
    steps = [
        step for step in problem["loc"] if step != "options" and not re.search(r"[\[-]", str(step))
    ]
    path = " ".join(f"#{step + 1}" if isinstance(step, int) else f"`{step}`" for step in steps)
    if problem["type"] == "extra_forbidden":
        known = {*_SETTINGS, *ReadOptions.__annotations__, *Manifest.model_fields} - {"options"}
        missing = {
            str(other["loc"][-1])
            for other in problems
            if other["type"] == "missing" and other["loc"][:-1] == problem["loc"][:-1]
        }
        close = get_close_matches(str(steps[-1]), missing)
        hint = suggest(str(steps[-1]), close or known - {steps[-1]}, "settings")
        raise LoadError(f"{place}: {path} is not a setting here", hint)
    raise LoadError(f"{place}: {path}: {problem['msg'].removeprefix('Value error, ')}")
