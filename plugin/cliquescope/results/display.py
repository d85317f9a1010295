"""Values for people to read, in a terminal or a notebook."""

import math
from collections.abc import Iterable, Sequence
from html import escape
from typing import Any

from cliquescope.core.values.naming import VALUES_SHOWN, captioned, name_in
from cliquescope.core.values.spelling import to_text
from cliquescope.results.entities import Node, Path, Relationship


def shown(value: Any, nested: bool = False) -> str:
    """Write a value for people to read. Text is quoted only if it is `nested` in another value."""
    match value:
        case None:
            return "null"
        case float() if math.isfinite(value):
            return f"{value:.6g}" if abs(value) < 1e5 else f"{value:.15g}"
        case [{"text": _, "observed": _}, *_] if all(
            isinstance(reason, dict) and "text" in reason for reason in value
        ):
            return "\n".join(f"- {shown(reason['text'])}" for reason in value)
        case {"text": str() as text, "usual": _} if not isinstance(value, Node):
            return text
        case Path(nodes, relationships):
            arrows = [
                f"-{shown(link)}->" if link.start is node else f"<-{shown(link)}-"
                for node, link in zip(nodes, relationships, strict=False)
            ]
            steps = zip(nodes, [*arrows, ""], strict=True)
            return "".join(shown(node) + arrow for node, arrow in steps)
        case Relationship():
            properties = f" {shown(dict(value))}" if value else ""
            return f"[:{value.type}{properties}]"
        case list():
            return f"[{', '.join(shown(item, nested=True) for item in value)}]"
        case dict():
            entries = ", ".join(
                f"{name}: {shown(item, nested=True)}" for name, item in value.items()
            )
            if isinstance(value, Node):
                labels = "".join(f":{label}" for label in value.labels)
                return f"({labels} {{{entries}}})"
            return f"{{{entries}}}"
    return repr(value) if nested and isinstance(value, str) else to_text(value)


def name_of(node: Node) -> str | None:
    """What people call a node, if that is not its key."""
    return name_in(node, node.key, "".join(node.labels[:1]))


def caption(node: Node) -> str:
    """Name a node by its primary label and its key, and by its name if it has one."""
    values = {}
    if node.key not in node.values():  # It has only the store's own number.
        values = {name: shown(node[name]) for name in sorted(node)[:VALUES_SHOWN]}
    return captioned("".join(node.labels[:1]), shown(node.key), name_of(node), values)


def html_table(names: Sequence[str], rows: Iterable[Iterable[Any]], footer: str) -> str:
    def line(tag: str, cells: Iterable[Any]) -> str:
        style = "text-align: left; white-space: pre-line"
        content = "".join(f'<{tag} style="{style}">{escape(shown(cell))}</{tag}>' for cell in cells)
        return f"<tr>{content}</tr>"

    body = "".join(line("td", row) for row in rows)
    # These classes keep Jupyter from reading text between dollar signs as a formula.
    table = f"<thead>{line('th', names)}</thead><tbody>{body}</tbody>"
    return f'<table class="tex2jax_ignore mathjax_ignore">{table}</table><p>{escape(footer)}</p>'
