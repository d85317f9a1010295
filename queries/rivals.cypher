// Which airlines compete most? The share is that of their airports which both serve.
MATCH (one:Airline)-[:SERVES]->(:Airport)<-[:SERVES]-(other:Airline)
WHERE one.carrier < other.carrier
WITH one, other, count(*) AS shared
WITH one, other, shared, COUNT { (one)-[:SERVES]->() } + COUNT { (other)-[:SERVES]->() } - shared AS either
RETURN one.name, other.name, shared, round(toFloat(shared) / either, 2) AS share
ORDER BY share DESC LIMIT 10
