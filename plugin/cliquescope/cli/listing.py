"""Lists the commands, in their groups."""

import json
from collections.abc import Callable, Iterator
from importlib import resources
from inspect import getdoc
from typing import NamedTuple

from cyclopts import App, Parameter

OVERVIEW = "commands.json"
"""A copy of `declared_commands` for `cliquescope --help`, since importing them takes a second."""


class Command(NamedTuple):
    name: str
    group: str
    summary: str
    target: str
    """The module and the name of its function, which is imported when it runs."""


def declared_commands() -> Iterator[Command]:
    """Import the commands and the procedures, and describe each."""
    from cliquescope.cli import administration, audit, commands, deciding, demo, findings, review
    from cliquescope.procedures.registry import PROCEDURES

    def command(python_name: str, group: str, help: str | None, target: str) -> Command:
        summary, _, _ = (help or "").partition("\n")
        return Command(python_name.replace("_", "-"), group, summary, target)

    groups: dict[str, list[Callable[..., None]]] = {
        "Commands": [*commands.COMMANDS, *findings.COMMANDS, demo.demo],
        "Audit": [audit.audit, *review.COMMANDS, *deciding.COMMANDS],
        "Administration": administration.COMMANDS,
    }
    for group, functions in groups.items():
        for function in functions:
            target = f"{function.__module__}:{function.__name__}"
            yield command(function.__name__, group, getdoc(function), target)
    for name, declared in PROCEDURES.items():
        target = f"cliquescope.cli.procedures:command_{name}"
        yield command(declared.python_name, "Procedures", declared.description, target)


def make_app(runs_a_command: bool) -> App:
    """Register every command. Unless one is to run, they come from the `OVERVIEW` file."""
    app = App(
        name="cliquescope",
        help="Find the linked groups in a typed network that do not belong together, and see why.",
        default_parameter=Parameter(negative_iterable=(), negative_none=()),
    )
    if runs_a_command:
        for command in declared_commands():
            app.command(command.target, name=command.name, group=command.group)
    else:
        listed = json.loads((resources.files(__package__) / OVERVIEW).read_bytes())
        for command in (Command(**fields) for fields in listed):
            app.command(
                command.target, name=command.name, group=command.group, help=command.summary
            )
    app.command(
        "cliquescope.cli.plugin:app",
        name="plugin",
        help="Install or remove the procedures inside a Neo4j server.",
    )
    return app
