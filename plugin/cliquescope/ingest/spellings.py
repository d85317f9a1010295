"""How people spell each kind of value in text. A parser gives null where a cell does not fit."""

import polars as pl

from cliquescope.graph.columns import Kind

# These mean "missing" only among numbers, dates and the like. In text, NA may be Namibia.
MISSING = r"^(?i:na|n/a|nan|nat|null|none|<na>|\\N|-|\?|#N/A|#(DIV/0|VALUE|REF|NUM)!|#NAME\?)$"
_BOOLEANS = {"true": True, "false": False}
_DECLARED_BOOLEANS = dict.fromkeys(["1", "yes", "y", "t"], True) | dict.fromkeys(
    ["0", "no", "n", "f"], False
)
_WIDE_DIGITS = {chr(0xFEE0 + ord(each)): each for each in "0123456789.,+-"} | {"\u2212": "-"}
_SPACES = " \u00a0\u202f'"
_DAY_FORMATS = {
    r"\d{4}-\d\d?-\d\d?": ["%Y-%m-%d"],
    r"\d{4}/\d\d?/\d\d?": ["%Y/%m/%d"],
    r"\d\d?/\d\d?/\d{4}": ["%d/%m/%Y", "%m/%d/%Y"],
    r"\d\d?-\d\d?-\d{4}": ["%d-%m-%Y", "%m-%d-%Y"],
    r"\d\d?\.\d\d?\.\d{4}": ["%d.%m.%Y"],
    r"\d\d? \pL{3,9} \d{4}": ["%d %B %Y"],
    r"\d\d?-\pL{3}-\d{4}": ["%d-%b-%Y"],
    r"\pL{3,9} \d\d?, \d{4}": ["%B %d, %Y"],
}
_CLOCK_FORMATS = ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S %p", "%I:%M %p"]
_ISO_DURATION = (
    r"^(-)?P(?:(-?\d+)W)?(?:(-?\d+)D)?(?:T(?:(-?\d+)H)?(?:(-?\d+)M)?(?:(-?\d+(?:\.\d+)?)S)?)?$"
)
COUNTED_TIMES = {
    "epoch_seconds": (10**6, 0),
    "epoch_ms": (1000, 0),
    "spreadsheet": (86_400 * 10**6, 25_569),
}
"""Each count's unit in microseconds, and its value at the start of 1970."""
_MICROSECONDS = [604_800e6, 86_400e6, 3_600e6, 60e6, 1e6]


def _first(cells: pl.Series, *readings: pl.Expr) -> pl.Series:
    return cells.to_frame("cell").select(pl.coalesce(readings)).to_series()


def booleans(cells: pl.Series, declared: bool) -> pl.Series:
    words = _BOOLEANS | (_DECLARED_BOOLEANS if declared else {})
    return cells.str.to_lowercase().replace_strict(words, default=None, return_dtype=pl.Boolean)


def plain_numbers(cells: pl.Series, decimal: str) -> pl.Series:
    """Respell numbers with a decimal point and no grouping."""
    marks = _SPACES + ("," if decimal == "." else ".")
    whole = rf"(\d+|[1-9]\d{{0,2}}([{marks}]\d{{3}})+)"
    pattern = (
        rf"^[+-]?(({whole}([{decimal}]\d*)?|[{decimal}]\d+)([eE][+-]?\d+)?|(?i:inf|infinity))$"
    )
    cell = pl.col("cell").str.replace_many(_WIDE_DIGITS)
    plain = cell.str.replace_all(f"[{marks}]", "").str.replace(",", ".", literal=True)
    return _first(cells, pl.when(cell.str.contains(pattern)).then(plain))


def times(cells: pl.Series) -> pl.Series:
    return _first(
        cells, *(pl.col("cell").str.to_time(each, strict=False) for each in _CLOCK_FORMATS)
    )


def durations(cells: pl.Series) -> pl.Series:
    """ISO 8601 durations without years or months, whose length would be open."""
    cell = pl.col("cell")
    parts = [
        cell.str.extract(_ISO_DURATION, group).cast(pl.Float64) * unit
        for group, unit in enumerate(_MICROSECONDS, 2)
    ]
    size = pl.sum_horizontal(parts).round().cast(pl.Int64, strict=False)
    signed = pl.when(cell.str.starts_with("-")).then(-size).otherwise(size)
    fits = cell.str.contains(_ISO_DURATION) & cell.str.contains(r"\d")
    return _first(cells, pl.when(fits).then(signed.cast(Kind.DURATION.dtype)))


def day_formats(cells: pl.Series) -> list[str]:
    """The patterns that the first cell's date could follow."""
    first = cells.drop_nulls().head(1)
    for shape, formats in _DAY_FORMATS.items():
        if first.str.contains(f"^{shape}($|[ T])").any():
            return formats
    return []


def moments(cells: pl.Series, day: str, kind: Kind) -> pl.Series:
    """Dates, or dates with a time of day, or those with a UTC offset too."""
    cell = pl.col("cell")
    if kind is Kind.DATE:
        return _first(cells, cell.str.to_date(day, strict=False))
    formats = [day + gap + clock for gap in "T " for clock in _CLOCK_FORMATS]
    if kind is Kind.INSTANT:
        cell = cell.str.replace(" ?(Z|UTC)$", "+00:00")
        formats = [each + "%#z" for each in formats]
    formats += [day] if ("%z" in day) == (kind is Kind.INSTANT) else []
    readings = (cell.str.to_datetime(each, time_unit="us", strict=False) for each in formats)
    return _first(cells, *readings).cast(kind.dtype)


def counted_moments(cells: pl.Series, unit: str, kind: Kind) -> pl.Series:
    size, start = COUNTED_TIMES[unit]
    counts = (cells.cast(pl.Float64, strict=False) - start) * (size / 1000)
    counts = counts.set(
        (counts.abs() > 6e13).fill_null(False), None
    )  # Beyond the years 70 to 3870.
    return (
        (counts.round().cast(pl.Int64, strict=False) * 1000)
        .cast(Kind.DATETIME.dtype)
        .cast(kind.dtype)
    )


def sets(cells: pl.Series, separator: str) -> pl.Series:
    member = pl.element().str.strip_chars()
    return cells.str.split(separator).list.eval(member.filter(member != ""))


def bracketed_sets(cells: pl.Series) -> pl.Series:
    """Lists of strings as JSON or pandas write them: `["a", "b"]` or `['a', 'b']`."""
    text = r"""("([^"\\]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*"|'[^'\\]*')"""
    member = pl.element()
    escaped = member.str.contains("\\", literal=True)
    unquoted = (
        pl.when(escaped)
        .then(member.str.json_path_match("$"))
        .otherwise(member.str.slice(1).str.head(-1))
    )
    members = pl.col("cell").str.extract_all(text).list.eval(unquoted)
    fits = pl.col("cell").str.contains(rf"^\[\s*({text}\s*(,\s*{text}\s*)*)?\]$")
    return _first(cells, pl.when(fits).then(members))
