"""What to load from which source. Manifests and the Python client both fill in these models."""

from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from cliquescope.graph.columns import Kind
from cliquescope.graph.errors import LoadError, suggest
from cliquescope.graph.tables import OnConflict, OnMissing
from cliquescope.ingest.options import ReadOptions

Name = Annotated[str, Field(min_length=1, max_length=1000, pattern=r"^[^\x00]*$")]
Columns = list[Name] | dict[Name, str]
Model = TypeVar("Model", bound=BaseModel)


class Spec(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


class SourceSpec(Spec):
    """One file or frame. Its read options are written beside its other settings."""

    file: Any
    options: ReadOptions

    @model_validator(mode="before")
    @classmethod
    def _collect_options(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        options = {name: given[name] for name in given.keys() & ReadOptions.__annotations__}
        return {name: given[name] for name in given.keys() - options} | {"options": options}


class NodeSpec(SourceSpec):
    label: Name
    key: Name
    key_name: Name | None = None
    attributes: Columns | None = None
    kinds: dict[str, Kind] = {}
    on_conflict: OnConflict = "error"


class EdgeSpec(SourceSpec):
    type: Name
    source: tuple[Name, Name]
    target: tuple[Name, Name]
    properties: Columns | None = None
    kinds: dict[str, Kind] = {}
    on_missing: OnMissing = "error"


class EdgeListSpec(SourceSpec):
    """A plain edge list needs no further settings."""


class Entity(Spec):
    """A node that each row of a wide table names, or that the row itself is."""

    label: Name
    key: Name | None = None
    row: Literal[True] | None = None
    key_name: Name | None = None
    attributes: Columns = []
    kinds: dict[str, Kind] = {}

    @model_validator(mode="after")
    def _has_one_identity(self) -> Self:
        if (self.key is None) == (self.row is None):
            raise ValueError("give either `key` or `row = true`")
        return self


class Link(Spec):
    type: Name
    source: str
    target: str


class WideSpec(SourceSpec):
    entities: dict[str, Entity]
    links: list[Link] = []
    on_conflict: OnConflict = "error"
    on_missing: OnMissing = "error"

    @model_validator(mode="after")
    def _links_name_entities(self) -> Self:
        for end in (each for link in self.links for each in (link.source, link.target)):
            if end not in self.entities:
                hint = suggest(end, self.entities, "entities")
                raise ValueError(f"a link names the unknown entity `{end}`; {hint}")
        return self


class Manifest(Spec):
    nodes: list[NodeSpec] = []
    edges: list[EdgeSpec] = []
    tables: list[WideSpec] = []


_SETTINGS = {
    name for model in (NodeSpec, EdgeSpec, WideSpec, Entity) for name in model.model_fields
}


def validated(model: type[Model], given: dict[str, Any], place: str) -> Model:
    try:
        return model.model_validate(given)
    except ValidationError as error:
        problems = error.errors()
    # A misspelt setting also shows as a missing one; the misspelling is the cause.
    problem = next((each for each in problems if each["type"] == "extra_forbidden"), problems[0])
    steps = [step for step in problem["loc"] if step != "options"]
    path = " ".join(f"#{step + 1}" if isinstance(step, int) else f"`{step}`" for step in steps)
    if problem["type"] == "extra_forbidden":
        known = {*_SETTINGS, *ReadOptions.__annotations__, *Manifest.model_fields} - {"options"}
        hint = suggest(str(steps[-1]), known - {steps[-1]}, "settings")
        raise LoadError(f"{place}: {path} is not a setting here", hint)
    raise LoadError(f"{place}: {path}: {problem['msg'].removeprefix('Value error, ')}")
