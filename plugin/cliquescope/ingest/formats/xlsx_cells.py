"""What an xlsx cell shows, where that is not its value. Calamine reads no formats or formulas."""

import io
import re
import zipfile
from typing import NamedTuple
from xml.etree import ElementTree

from cliquescope.core.errors import LoadError
from cliquescope.ingest.files import File

_CELL = re.compile(rb"<(?:\w+:)?c ([^>]*?)(?<!/)>(.*?)</(?:\w+:)?c>", re.DOTALL)
_LONGEST_HOURS_IN_DAYS = 1000
"""A larger number under a clock's format is a date, of which only the time is shown."""
_ATTRIBUTE = re.compile(rb'(\w+)="([^"]*)"')
_FORMULA = re.compile(rb"<(?:\w+:)?f[ >/]")
_VALUE = re.compile(rb"<(?:\w+:)?v>([^<]+)<")
_FORMAT_PART = re.compile(r'"(?P<quoted>[^"]*)"|\\(?P<escaped>.)|(?P<sign>.)')
_BUILT_IN_CLOCKS = {
    "18": "h:mm AM/PM",
    "19": "h:mm:ss AM/PM",
    "20": "h:mm",
    "21": "h:mm:ss",
    "45": "mm:ss",
}


class Shown(NamedTuple):
    texts: dict[tuple[int, int], str]
    """By row and column, counted from 0."""
    codes: set[tuple[int, int]]
    """The cells whose format pads a number with zeros, which makes it a code."""


def _layout(format: str) -> str:
    """The part of a format for positive numbers, without locale, color and padding."""
    return re.sub(r'("[^"]*"|\\.)|\[[^]]*\]|[_*].|;.*', lambda found: found[1] or "", format)


def _signs(format: str) -> str:
    """A format without the text that it shows literally."""
    return "".join(part["sign"] or "" for part in _FORMAT_PART.finditer(format))


def _is_code(format: str) -> bool:
    """Whether a format is one of codes, such as 00000, 000-00-0000 and "A"0000.

    One with a fraction or with groups of thousands is not.
    """
    signs, is_grouped = _signs(format), re.fullmatch(r"[0#]{1,2}(\\? [0#]{3})+", format)
    return signs.count("0") > 1 and not signs.strip("0#- ()") and not is_grouped


def _is_clock(format: str) -> bool:
    return bool(re.fullmatch(r"(?i)(h+\W*m+(\W*s+)?|m+\W*s+)(\.0+)? *(AM/PM)?", _signs(format)))


def _as_code(number: int, format: str) -> str:
    """Write a number in a code's format.

    Digits fill the format's places from the right, and any more go before the first.
    """
    parts = [
        (found["sign"], found["quoted"] or found["escaped"] or found["sign"] or "")
        for found in _FORMAT_PART.finditer(format)
    ]
    places = [at for at, (sign, _) in enumerate(parts) if sign in ("0", "#")]
    texts, digits = [text for _, text in parts], str(number)
    for at in reversed(places):
        texts[at], digits = digits[-1:] or texts[at].strip("#"), digits[:-1]
    texts[places[0]] = digits + texts[places[0]]
    return "".join(texts)


def _as_hours(days: float) -> str:
    minutes, seconds = divmod(round(days * 86_400), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"


def _telling_formats(archive: zipfile.ZipFile) -> dict[bytes, str]:
    """The number formats of codes and of clocks, by the number of their style."""
    if "xl/styles.xml" not in archive.namelist():
        return {}
    styles = ElementTree.fromstring(archive.read("xl/styles.xml"))
    formats = _BUILT_IN_CLOCKS | {
        declared.get("numFmtId", ""): declared.get("formatCode", "")
        for declared in styles.iterfind("{*}numFmts/{*}numFmt")
    }
    used = (
        _layout(formats.get(style.get("numFmtId", ""), ""))
        for style in styles.iterfind("{*}cellXfs/{*}xf")
    )
    return {
        b"%d" % at: format
        for at, format in enumerate(used)
        if _is_code(format) or _is_clock(format)
    }


def _sheet_xml(archive: zipfile.ZipFile, book: ElementTree.Element, name: str) -> bytes:
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {link.get("Id"): link.get("Target", "") for link in links}
    for sheet in book.iterfind("{*}sheets/{*}sheet"):
        if sheet.get("name") == name:
            target = next(targets.get(id, "") for key, id in sheet.items() if key.endswith("}id"))
            path = "xl/" + target.removeprefix("/").removeprefix("xl/")
            return archive.read(path) if path in archive.namelist() else b""
    return b""


def _position(reference: str) -> tuple[int, int]:
    """Turn a reference such as B3 into its row and column, counted from 0."""
    letters = reference.rstrip("0123456789")
    column = sum((ord(letter) - 64) * 26**at for at, letter in enumerate(reversed(letters)))
    return int(reference[len(letters) :]) - 1, column - 1


def shown_cells(file: File, name: str, place: str) -> Shown:
    """Find the cells of a sheet that show a code or a number of hours, and what they show.

    Also refuse a formula that has no saved result, which would pass for an empty cell or 0.
    """
    shown = Shown({}, set())
    if not zipfile.is_zipfile(io.BytesIO(file.data)):
        return shown
    with zipfile.ZipFile(io.BytesIO(file.data)) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            return shown
        book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
        xml, formats = _sheet_xml(archive, book, name), _telling_formats(archive)
    if not formats and not _FORMULA.search(xml):
        return shown
    results: dict[str, bytes] = {}
    measured = set()  # A column with fractions or negative numbers holds no codes.
    for cell in _CELL.finditer(xml):
        attributes, content = cell.groups()
        about, value = dict(_ATTRIBUTE.findall(attributes)), _VALUE.search(content)
        reference, is_number = about.get(b"r", b"").decode(), about.get(b"t", b"n") == b"n"
        if _FORMULA.search(content):
            if value is None and about.get(b"t") not in (b"str", b"inlineStr"):
                raise _uncalculated(place, reference)
            results[reference] = value[1] if value else b""
        if (format := formats.get(about.get(b"s", b""))) and value and is_number and reference:
            number, position = float(value[1]), _position(reference)
            if _is_clock(format) and 1 <= number < _LONGEST_HOURS_IN_DAYS:
                shown.texts[position] = _as_hours(number)
            elif _is_code(format) and number >= 0 and number.is_integer():
                shown.texts[position] = _as_code(int(number), format)
                shown.codes.add(position)
            elif _is_code(format):
                _, column = position
                measured.add(column)
    for position in [(row, column) for row, column in shown.codes if column in measured]:
        shown.codes.remove(position)
        del shown.texts[position]
    # A program that cannot calculate saves 0 for every formula, and asks for a calculation.
    asks = any(
        setting.get("fullCalcOnLoad") in ("1", "true") for setting in book.iterfind("{*}calcPr")
    )
    if asks and set(results.values()) == {b"0"}:
        raise _uncalculated(place, next(iter(results)))
    return shown


def _uncalculated(place: str, reference: str) -> LoadError:
    return LoadError(
        f"{place}, cell {reference}: the formula has no saved result",
        "open the workbook in a spreadsheet program, let it calculate, and save it.",
    )
