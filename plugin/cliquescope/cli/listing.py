"""Lists the commands from their source text, since importing them takes most of a second."""

import ast
from collections.abc import Iterator
from pathlib import Path

from cyclopts import App, Parameter

_PACKAGE = Path(__file__).parents[1]
_GROUPS = dict.fromkeys(["commands", "review", "demo"], "Commands") | {
    "administration": "Administration"
}


def _public(body: list[ast.stmt]) -> Iterator[ast.FunctionDef]:
    return (each for each in body if isinstance(each, ast.FunctionDef) and each.name[0] != "_")


def _parsed(file: Path) -> list[ast.stmt]:
    return ast.parse(file.read_bytes()).body


def _commands() -> Iterator[tuple[str, str, ast.FunctionDef]]:
    """Each one's module and group. Procedures are the public methods of their classes."""
    for module, group in _GROUPS.items():
        yield from (
            (module, group, each) for each in _public(_parsed(_PACKAGE / f"cli/{module}.py"))
        )
    for file in _PACKAGE.glob("procedures/*.py"):
        for owner in _parsed(file) if b"Procedures(" in file.read_bytes() else ():
            if isinstance(owner, ast.ClassDef) and owner.name.endswith("Procedures"):
                yield from (("procedures", "Procedures", each) for each in _public(owner.body))


def make_app() -> App:
    app = App(
        name="cliquescope",
        help="Find the linked groups in a typed network that do not belong together, and see why.",
        default_parameter=Parameter(negative_iterable=(), negative_none=()),
    )
    for module, group, function in _commands():
        app.command(
            f"cliquescope.cli.{module}:{function.name}",
            name=function.name.replace("_", "-"),
            help=ast.get_docstring(function),
            group=group,
        )
    app.command(
        "cliquescope.cli.plugin:app",
        name="plugin",
        help="Install or remove the procedures inside a Neo4j server.",
    )
    return app
