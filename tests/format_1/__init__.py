"""What release 0.1.0 stored, and what it answered.

`films.sqlite` is its file. `films.cypher` makes again what it left in a Neo4j, where a load and a
write were interrupted. `answers.json` has its `answers` on each.
"""

import json
from pathlib import Path

from tests.support import rows

FOLDER = Path(__file__).parent
QUERIES = [
    "MATCH (n) RETURN n.id, labels(n)[0] = 'Film', n:Actor, n:Star, n.core, n.rank, n.late ORDER BY n.id",
    "MATCH (a)-[r]->(b) RETURN a.id, type(r), b.id, r.fee ORDER BY a.id, b.id",
    "MATCH CLIQUE c = (:Film), (:Actor) RETURN findingId(c) AS id, round(outlierness(c, {method: 'surprise'}), 6) ORDER BY id",
]


def fill_neo4j(server):
    for statement in (FOLDER / "films.cypher").read_text().split(";"):
        server.run(statement)


def records_in(server):
    found = server.run("MATCH (r:_Cliquescope) WHERE r.writer IS NULL RETURN properties(r)")
    return sorted((record for (record,) in found), key=lambda record: repr(sorted(record.items())))


def recorded_answers(store):
    return json.loads((FOLDER / "answers.json").read_text())[store]


def answers(db):
    described = db.info()
    found = {
        "info": {name: described[name] for name in ("labels", "relationships", "unfinished")},
        "queries": [rows(db, query, strict=False) for query in QUERIES],
    }
    return json.loads(json.dumps(found))
