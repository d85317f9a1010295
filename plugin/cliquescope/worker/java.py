"""The jar's source: its fixed classes, and one that follows from the procedures' declarations."""

import hashlib
import json
from pathlib import Path

from cliquescope.procedures.declaration import Procedure
from cliquescope.procedures.registry import PROCEDURES

_TYPES = {
    "node": "Node",
    "nodes": "List<Node>",
    "integer": "Long",
    "float": "Double",
    "text": "String",
    "boolean": "Boolean",
    "list": "List<Object>",
}

_CLASS = """package cliquescope;

import java.util.*;
import java.util.stream.Stream;
import org.neo4j.graphdb.Node;
import org.neo4j.graphdb.Transaction;
import org.neo4j.logging.Log;
import org.neo4j.procedure.*;

@SuppressWarnings("unchecked")
public class Procedures {{
    static final String FINGERPRINT = "{fingerprint}";

    @Context public Transaction transaction;
    @Context public TerminationGuard guard;
    @Context public Log log;
{methods}}}
"""

_METHOD = """
    public record {method}Row({fields}) {{}}

    @Procedure(name = "cliquescope.{name}.{mode}", mode = Mode.{access})
    @Description({description})
    public Stream<{method}Row> {method}(
            @Name(value = "config", defaultValue = "{{}}") Map<String, Object> config) {{
        return new Call<>(transaction, guard, log, row -> new {method}Row({values}))
                .run("procedure", "{name}", "{mode}", config);
    }}
"""


def _method(declared: Procedure[...], mode: str) -> str:
    types = {name: _TYPES[kind] for name, kind in declared.columns(mode).items()}
    options = ", ".join(option.camel_name for option in declared.options(mode))
    return _METHOD.format(
        name=declared.name,
        mode=mode,
        method=declared.name + mode.title(),
        access="WRITE" if mode == "write" else "READ",
        description=json.dumps(f"{declared.description.splitlines()[0]} Options: {options}."),
        fields=", ".join(f"{kind} {name}" for name, kind in types.items()),
        values=", ".join(f"({kind}) row[{place}]" for place, kind in enumerate(types.values())),
    )


def _methods() -> str:
    return "".join(
        _method(declared, mode)
        for _, declared in sorted(PROCEDURES.items())
        for mode in declared.modes
    )


def _fixed_classes() -> dict[str, str]:
    """Read the fixed classes. A checkout has them beside the package, and a wheel inside it."""
    package = Path(__file__).parents[1]
    folder = package / "jar" if (package / "jar").is_dir() else package.parent / "jar"
    return {file.name: file.read_text("utf-8") for file in sorted(folder.rglob("*.java"))}


def fingerprint() -> str:
    """Digest the jar's source. A jar works with every package that would make the same one."""
    return hashlib.sha256(repr((_fixed_classes(), _methods())).encode()).hexdigest()[:32]


def sources() -> dict[str, str]:
    """Give the text of each Java file, by its name."""
    return _fixed_classes() | {
        "Procedures.java": _CLASS.format(fingerprint=fingerprint(), methods=_methods())
    }
