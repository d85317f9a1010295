// Which airports does only one airline serve from New York?
MATCH (airline:Airline)-[:SERVES]->(airport:Airport)
WHERE NOT EXISTS { (other:Airline)-[:SERVES]->(airport) WHERE other <> airline }
RETURN airline.name, count(*) AS airports, collect(airport.faa) AS codes
ORDER BY airports DESC
