"""The templates of random expressions. `<int>` stands for any expression of that type."""

LEAVES = {
    "int": (["i", "id"], ["0", "1", "2", "-3", "5"]),
    "float": (["f"], ["0.0", "1.0", "-2.5", "0.1", "1e10"]),
    "text": (["s"], ["''", "'a'", "'b'", "'A b'"]),
    "bool": (["b"], ["true", "false", "null"]),
    "list": (["l"], ["['a', 'B']", "['a', null]", "['']"]),
    "date": (["d"], ["date('2020-03-31')", "date({year: 2000})"]),
    "mixed": (["m"], ["null"]),
}
GENERIC = ["CASE WHEN <bool> THEN <same> ELSE <same> END", "coalesce(<same>, <same>)"]
_COMPARISONS = ["=", "<>", "<", "<=", ">", ">="]
TEMPLATES = {
    "int": [
        *[
            "<int> + <int>",
            "<int> - <int>",
            "<int> * <int>",
            "<int> / 2",
            "<int> % -3",
            "-<int>",
            "abs(<int>)",
            "sign(<float>)",
        ],
        *[
            "size(<text>)",
            "size(<list>)",
            "toInteger(<text>)",
            "[<int>, <int>][<int>]",
            "CASE <int> WHEN 1 THEN <int> WHEN <int> THEN 9 END",
        ],
        *[
            "<date>.month",
            "<date>.dayOfWeek",
            "duration.between(<date>, <date>).months",
            "duration.between(<date>, <date>).days",
        ],
        *["duration.inDays(<date>, <date>).days", "size([y IN range(0, 4) WHERE y > <int>])"],
        *[
            "reduce(t = <int>, y IN [<int>, <int>] | t + y)",
            "reduce(t = 1, y IN <list> | size(y) - t)",
        ],
        *[
            "toIntegerOrNull(<text>)",
            "range(coalesce(<int>, 0) % 9, 9, 2)[-1]",
            "size(range(1, coalesce(<int>, 4))[1..<int>])",
        ],
    ],
    "float": [
        *[
            "<float> + <int>",
            "<float> - <float>",
            "<int> * <float>",
            "<float> / <float>",
            "<float> % <float>",
            "<int> ^ 2",
            "-<float>",
        ],
        *[
            "toFloat(<int>)",
            "toFloat(<text>)",
            "abs(<float>)",
            "sqrt(<float>)",
            "floor(<float>)",
            "ceil(<float>)",
            "round(<float>)",
            "round(<float>, 1)",
        ],
    ],
    "text": [
        *[
            "<text> + <text>",
            "<text> + toString(<int>)",
            "toUpper(<text>)",
            "toLower(<text>)",
            "trim(<text>)",
            "left(<text>, 1)",
            "right(<text>, 2)",
        ],
        *[
            "substring(<text>, 1, 2)",
            "replace(<text>, 'a', <text>)",
            "reverse(<text>)",
            "toString(<bool>)",
            "toString(<date>)",
            "head(<list>)",
        ],
        *["toString(duration.between(<date>, <date>))", "last(<list>)"],
        "reduce(t = '', y IN <list> | t + y)",
    ],
    "bool": [
        *[
            "<bool> AND <bool>",
            "<bool> OR <bool>",
            "<bool> XOR <bool>",
            "NOT <bool>",
            "<any> IS NULL",
            "<any> IS NOT NULL",
            "isNaN(<float>)",
        ],
        *[
            f"<{a}> {sign} <{b}>"
            for sign in _COMPARISONS
            for a, b in (
                ("int", "int"),
                ("float", "int"),
                ("float", "float"),
                ("text", "text"),
                ("mixed", "any"),
            )
        ],
        *[
            "<date> < <date>",
            "<list> = <list>",
            "<list> <= <list>",
            "<bool> > <bool>",
            "<int> < <int> <= <int>",
            "<text> IN <list>",
            "<int> IN [1, 2.0, null]",
        ],
        *[
            "<float> IN [0, 1]",
            "<mixed> IN [<any>, <any>]",
            "<text> STARTS WITH <text>",
            "<text> ENDS WITH <text>",
            "<mixed> CONTAINS <text>",
        ],
        *[
            "<text> =~ '(?i)[ab].*'",
            "any(y IN <list> WHERE y = <text>)",
            "all(y IN <list> WHERE y > <text>)",
            "single(y IN <list> WHERE y = 'a')",
            "none(y IN <list> WHERE y = <text>)",
        ],
    ],
    "list": [
        "<list> + <list>",
        "[<text>, <text>]",
        "<list>[<int>..]",
        "<list>[..-1]",
        "tail(<list>)",
        "split(<text>, 'a')",
        "[y IN <list> WHERE y <> 'b' | y + <text>]",
    ],
    "date": [
        "<date> + duration({months: 1, days: -2})",
        "<date> - duration('P1Y1MT50H')",
        "date.truncate('week', coalesce(<date>, date('2021-01-03')))",
    ],
    "mixed": ["[<any>, <any>][<int>]", "{a: <any>}.a"],
}
# Neo4j 5.26 drops the connection on an integer `% 0`.
RISKY = {"int": ["<int> / <int>", "<int> % (abs(<int>) + 1)"] * 2, "text": ["toString(<float>)"]}
AGGREGATES = [
    *["count(*)"] * 6,
    *[
        "count(<mixed>)",
        "count(DISTINCT <list>)",
        "count(DISTINCT <int>)",
        "sum(<int>)",
        "sum(DISTINCT <int>)",
        "avg(<int>)",
        "min(<int>)",
    ],
    *[
        "max(<text>)",
        "min(<float>)",
        "max(<float>)",
        "max(<date>)",
        "size(collect(<text>))",
        "stDev(<int>)",
        "percentileDisc(<int>, 0.4)",
        "percentileCont(<int>, 0.3)",
    ],
]
