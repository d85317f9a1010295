"""Values for people to read, in a terminal or a notebook."""

import math
from collections.abc import Iterable, Sequence
from html import escape
from typing import Any

from cliquescope.results.entities import Node, Path, Relationship
from cliquescope.results.spelling import to_text

_NAMING = ("name", "title", "label")


def shown(value: Any, nested: bool = False) -> str:
    """A value for people to read."""
    match value:
        case None:
            return "null"
        case float() if math.isfinite(value):
            return f"{value:.6g}" if abs(value) < 1e5 else f"{value:.15g}"
        case [{"text": _, "observed": _}, *_] if all(
            isinstance(each, dict) and "text" in each for each in value
        ):
            return "\n".join(f"- {shown(each['text'])}" for each in value)
        case {"text": str() as text, "usual": _} if not isinstance(value, Node):
            return text
        case Path(nodes, relationships):
            arrows = (
                ("-{}->" if each.start is node else "<-{}-").format(shown(each))
                for node, each in zip(nodes, relationships, strict=False)
            )
            return "".join(
                shown(node) + arrow for node, arrow in zip(nodes, [*arrows, ""], strict=True)
            )
        case Relationship():
            return f"[:{value.type}{f' {shown(dict(value))}' if value else ''}]"
        case list():
            return f"[{', '.join(shown(each, nested=True) for each in value)}]"
        case dict():
            entries = ", ".join(
                f"{name}: {shown(each, nested=True)}" for name, each in value.items()
            )
            return (
                f"({''.join(f':{each}' for each in value.labels)} {{{entries}}})"
                if isinstance(value, Node)
                else f"{{{entries}}}"
            )
    return repr(value) if nested and isinstance(value, str) else to_text(value)


def name_of(node: Node) -> str | None:
    """What people call a node, if that is not its key."""
    names = (value for name, value in node.items() if name.lower() in _NAMING)
    return next((each for each in names if isinstance(each, str) and each != node.key), None)


def caption(node: Node) -> str:
    name = name_of(node)
    return " ".join([*node.labels[:1], shown(node.key), *([f"({name})"] if name else [])])


def html_table(names: Sequence[str], rows: Iterable[Iterable[Any]], footer: str) -> str:
    def line(tag: str, cells: Iterable[Any]) -> str:
        style = "text-align: left; white-space: pre-line"
        return (
            "<tr>"
            + "".join(f'<{tag} style="{style}">{escape(shown(each))}</{tag}>' for each in cells)
            + "</tr>"
        )

    body = "".join(line("td", each) for each in rows)
    # These classes keep Jupyter from reading text between dollar signs as a formula.
    table = f"<thead>{line('th', names)}</thead><tbody>{body}</tbody>"
    return f'<table class="tex2jax_ignore mathjax_ignore">{table}</table><p>{escape(footer)}</p>'
