// Which airlines flew the same planes? The comparison lists each pair once.
MATCH (one:Airline)-[:OPERATES]->(plane:Plane)<-[:OPERATES]-(other:Airline)
WHERE one.carrier < other.carrier
RETURN one.name, other.name, count(*) AS planes, collect(DISTINCT plane.model) AS models
ORDER BY planes DESC
