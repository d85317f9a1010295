"""The `surprise` score of a typed triangle in DuckDB's SQL, as a user would write it."""

from itertools import combinations

import duckdb
import numpy as np
import polars as pl

from cliquescope.outliers.bins import bins_of
from cliquescope.outliers.options import ScoreOptions


def prepare_codes(sql: duckdb.DuckDBPyConnection, label: str, nodes: pl.DataFrame) -> None:
    """DuckDB gets its attributes already binned, outside its time, since it has no METIS."""
    codes = [np.arange(len(nodes), dtype=np.int32)]
    codes += [bins_of(nodes[name], ScoreOptions().preparation).codes for name in nodes.columns[1:]]
    long = pl.concat(
        pl.DataFrame(
            {
                "id": nodes["id"],
                "attribute": pl.repeat(index, len(nodes), dtype=pl.Int8, eager=True),
                "code": each,
            }
        )
        for index, each in enumerate(codes)
    )
    sql.from_arrow(long.filter(pl.col("code") >= 0).to_arrow()).create(f"codes_{label}")


def top_ten(
    sql: duckdb.DuckDBPyConnection, labels: list[str], attributes: int
) -> list[tuple[int, int, int, float]]:
    """Counts cover all edges. Only the edges of triangles are scored."""
    a, b, c = labels
    sql.execute(
        f"""CREATE OR REPLACE TEMP TABLE triangles AS
        SELECT ab.source AS {a}, ab.target AS {b}, bc.target AS {c}
        FROM {a}_{b} ab JOIN {b}_{c} bc ON ab.target = bc.source
        JOIN {a}_{c} ac ON ac.source = ab.source AND ac.target = bc.target"""
    )
    for first, second in combinations(labels, 2):
        sql.execute(
            f"""CREATE OR REPLACE TEMP TABLE scores_{first}_{second} AS
            WITH cells AS MATERIALIZED (
                SELECT u.attribute AS a, u.code AS x, v.attribute AS b, v.code AS y, count(*) AS f
                FROM {first}_{second} e JOIN codes_{first} u ON u.id = e.source
                JOIN codes_{second} v ON v.id = e.target GROUP BY ALL),
            near AS MATERIALIZED (SELECT a, x, b, sum(f)::DOUBLE AS fx, count(*) AS nx FROM cells GROUP BY ALL),
            far AS (SELECT a, b, y, sum(f)::DOUBLE AS fy, count(*) AS ny FROM cells GROUP BY ALL),
            totals AS (SELECT a, b, sum(fx) AS p FROM near GROUP BY ALL),
            terms AS (
                SELECT a, x, b, y, (fy - 0.5) / p AS qy, (fx - 0.5) / p AS qx,
                    0.5::DOUBLE + nx - (f = 1)::INT AS ax, 0.5::DOUBLE + ny - (f = 1)::INT AS ay,
                    -0.5 * ln((f - 1 + ax * qy) / (fx - 1 + ax) / qy
                        * (f - 1 + ay * qx) / (fy - 1 + ay) / qx) AS s
                FROM cells JOIN near USING (a, x, b) JOIN far USING (a, b, y) JOIN totals USING (a, b))
            SELECT e.{first}, e.{second}, sum(s) / {(attributes + 1) ** 2} AS score
            FROM (SELECT DISTINCT {first}, {second} FROM triangles) e
            JOIN codes_{first} u ON u.id = e.{first} JOIN codes_{second} v ON v.id = e.{second}
            JOIN terms t ON t.a = u.attribute AND t.x = u.code AND t.b = v.attribute AND t.y = v.code
            WHERE s > 0 GROUP BY ALL"""
        )
    pairs = list(combinations(labels, 2))
    joins = " ".join(f"LEFT JOIN scores_{x}_{y} USING ({x}, {y})" for x, y in pairs)
    total = " + ".join(f"coalesce(scores_{x}_{y}.score, 0)" for x, y in pairs)
    return sql.execute(
        f"SELECT {a}, {b}, {c}, {total} AS total FROM triangles {joins} ORDER BY total DESC, 1, 2, 3 LIMIT 10"
    ).fetchall()
