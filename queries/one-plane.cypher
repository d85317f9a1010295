// The follow-up to a finding: where did the helicopter N537JB fly, and how far away is that?
MATCH (airline:Airline)-[:OPERATES]->(:Plane {tailnum: 'N537JB'})-[:FLEW_TO]->(airport:Airport)
RETURN airline.name, airport.tzone, count(*) AS airports, collect(airport.faa)[..5] AS examples
ORDER BY airports DESC
