"""Splits delimited text into records, each with its line. Polars reads the cells.

Records are a frame with the columns `line` and `width`, which counts a record's cells, and then
the cells as `0`, `1` and so on. Cells are trimmed, an empty one is null, and no record is blank.
"""

import re
from collections.abc import Generator, Iterable, Iterator

import numpy as np
import polars as pl

from cliquescope.core.arrays import Ints
from cliquescope.core.errors import LoadError
from cliquescope.ingest.options import ReadOptions
from cliquescope.ingest.text import MAX_LINE_CHARACTERS

BLANKS = " \t"
CELLS = pl.exclude("line", "width")
_SAMPLE_LINES = 60
_SAMPLE_CHARACTERS = 30_000
_CELLS_PER_READ = 4_000_000
_ONE_BYTE = "\x1f"
_QUOTED = r'"(?:[^"]++|"")*+'
_QUOTE_HINT = 'put the whole cell in quotes, and write each quote inside it as "".'


def find_separator(text: str, suffix: str, options: ReadOptions) -> str:
    """Give the separator of cells, as set or as detected. A space stands for any run of blanks."""
    if separator := options.get("separator"):
        separator = separator.replace("\\t", "\t")  # As a shell passes it on.
        if len(separator) != 1 or separator in '"\r\n':
            raise LoadError(f"The separator {separator!r} is not one character, or is a quote")
        return separator
    lines = text[:_SAMPLE_CHARACTERS].split("\n")
    lines = [line for line in lines[:-1] or lines if line.strip() and line[0] not in "#%"]
    usual = {".csv": ",", ".tsv": "\t"}.get(suffix, " ")
    if usual == " " and all(re.fullmatch(r"[^ ,]+ [^ ,]+ \d+,\d+", line) for line in lines):
        return usual  # Weights with a decimal comma.
    from clevercsv.detect import Detector  # Slow to import, and frames do without.

    dialect = Detector().detect(
        "\n".join(lines[:_SAMPLE_LINES]), delimiters=sorted({*",;\t|", usual})
    )
    return (dialect and dialect.delimiter) or usual


def split_records(texts: Iterable[str], separator: str, name: str) -> Iterator[pl.DataFrame]:
    """Yield the records of a text that comes in pieces of whole lines. A cell may span pieces."""
    line, rest = 1, ""
    for piece in texts:
        # A no-break space is copied from the web, and alike to the eye.
        text = rest + piece.replace("\u00a0", " ").removesuffix("\n") + "\n"
        strict = _strictly_quoted(
            _single_spaced(text) if separator == " " else text, separator, name, line
        )
        if not separator.isascii():  # Polars takes one byte. Cells in quotes keep their own.
            parts = strict.split('"')
            parts[::2] = [part.replace(separator, _ONE_BYTE) for part in parts[::2]]
            strict = '"'.join(parts)
        lines = yield from _read(
            strict.encode(), separator if separator.isascii() else _ONE_BYTE, line
        )
        line += lines
        # What is left is a record with an open quote, which the next piece may close.
        rest = "" if lines == text.count("\n") else text.split("\n", lines)[-1]
        if len(rest) > MAX_LINE_CHARACTERS:
            break
    if rest:
        raise LoadError(
            f"{name}, line {line}: a quote opens a cell and is never closed", _QUOTE_HINT
        )


def _single_spaced(text: str) -> str:
    """Reduce each run of blanks outside quotes to one space, or to none at a line's ends."""
    if not ("\t" in text or "  " in text or " \n" in text or "\n " in text or text[0] == " "):
        return text
    if '"' not in text:
        spaced = pl.Series([text]).str.replace_all(r"[ \t]+", " ")
        return str(spaced.str.replace_all(r"(?m)^ | $", "").item())
    parts = re.split(rf'((?<![^ \t\n]){_QUOTED}"?)', "\n" + text)
    parts[::2] = [re.sub(r" ?\n ?", "\n", re.sub(r"[ \t]+", " ", part)) for part in parts[::2]]
    return "".join(parts)[1:]


def _strictly_quoted(text: str, separator: str, name: str, first_line: int) -> str:
    """Mend what people type and polars refuses: `5" disk`, and blanks around a quoted cell."""
    if '"' not in text:
        return text
    cell = f"[^{re.escape(separator)}\n]"
    fine = re.match(rf'(?:[^"]*+(?<!{cell}){_QUOTED}"(?!{cell}))*+', text)
    assert fine
    blanks = "" if separator == " " else " *"

    def mend(found: re.Match[str]) -> str:
        if found["quoted"] is None:
            return '"' + found[0].replace('"', '""') + '"'
        if found["after"].strip(BLANKS):
            line = first_line + text.count("\n", 0, fine.end() + found.start())
            raise LoadError(f"{name}, line {line}: text follows a closing quote", _QUOTE_HINT)
        return found["quoted"]

    quoted = f'{blanks}(?P<quoted>{_QUOTED}"?)(?P<after>{cell}*)'
    stray = f'[^{re.escape(separator)}\n"]*+"{cell}*'
    return fine[0] + re.sub(f"(?<!{cell})(?:{quoted}|{stray})", mend, text[fine.end() :])


def _read(content: bytes, separator: str, first_line: int) -> Generator[pl.DataFrame, None, int]:
    """Yield the records that are complete, and return how many lines they take.

    Polars gives neither a record's line nor its number of cells, so those are counted here.
    """
    codes = np.frombuffer(content, np.uint8)
    breaks, marks = (np.flatnonzero(codes == ord(character)) for character in ("\n", separator))
    last_lines, has_quotes = np.arange(len(breaks)), b'"' in content
    if has_quotes:
        is_inside = np.logical_xor.accumulate(codes == ord('"'))
        last_lines, marks = last_lines[~is_inside[breaks]], marks[~is_inside[marks]]
    starts = np.append(0, breaks[last_lines] + 1)
    lines = np.append(0, last_lines + 1)
    widths = np.diff(np.searchsorted(marks, starts)) + 1
    step = max(1, _CELLS_PER_READ // int(widths.max(initial=1)))
    for first in range(0, len(widths), step):
        stop = min(first + step, len(widths))
        width = max(2, int(widths[first:stop].max()))
        cells = pl.read_csv(
            # The first row tells polars how many columns there are.
            (separator * (width - 1) + "\n").encode() + content[starts[first] : starts[stop]],
            has_header=False,
            separator=separator,
            schema={str(number): pl.String for number in range(width)},
        ).slice(1)
        is_trim = not has_quotes and all(
            blank == separator or blank.encode() not in content for blank in BLANKS
        )
        yield as_records(cells, first_line + lines[first:stop], widths[first:stop], is_trim)
    return int(lines[-1])


def as_records(
    cells: pl.DataFrame, lines: Ints, widths: Ints, is_trim: bool = False
) -> pl.DataFrame:
    """Make records of cells, without the blank rows. `is_trim` says that no cell needs trimming."""
    if not is_trim:
        trimmed = pl.all().str.strip_chars(BLANKS)
        cells = cells.select(pl.when(trimmed != "").then(trimmed))
    counts = [pl.Series("line", lines, pl.UInt32), pl.Series("width", widths, pl.UInt32)]
    records = pl.DataFrame([*counts, *cells.get_columns()])
    if not records["0"].has_nulls():
        return records
    return records.filter(pl.any_horizontal(CELLS.is_not_null()))


def leading_rows(records: pl.DataFrame, count: int) -> list[list[str]]:
    """The first records as lists of cells, with empty text for an empty cell."""
    rows = records.head(count).rows()
    return [[cell or "" for cell in cells[:width]] for _line, width, *cells in rows]
