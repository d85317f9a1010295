"""Writes a drafted manifest as TOML, with its notes as comments."""

import re
from typing import Any

import tomlkit

from cliquescope.ingest.drafting.entries import Entry

OPENING = "# A draft: check its labels, keys and links."


def manifest_text(entries: list[Entry]) -> str:
    first_line = f"{OPENING} Then run `cliquescope load DB THIS_FILE`.\n"
    return "\n".join([first_line, *map(_section, entries)])


def _section(entry: Entry) -> str:
    settings = dict(entry.settings)
    entities = settings.pop("entities", {})
    text = "".join("# " + re.sub(r"[\x00-\x1f\x7f]", " ", note) + "\n" for note in entry.notes)
    for title, values in ((f"[[{entry.section}]]", settings), ("\n[tables.entities]", entities)):
        if values:
            text += f"{title}\n" + "".join(
                f"{tomlkit.key(key).as_string()} = {tomlkit.item(_inline(value)).as_string()}\n"
                for key, value in values.items()
            )
    return text


def _inline(value: Any) -> Any:
    if isinstance(value, dict):
        table = tomlkit.inline_table()
        table.update({name: _inline(item) for name, item in value.items()})
        return table
    if isinstance(value, list):
        array = tomlkit.array()
        array.extend(map(_inline, value))
        return array.multiline(len(array.as_string()) > 80)
    return value
