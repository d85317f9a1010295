// How large and how old was each fleet in 2013? Aggregates pass over missing years.
MATCH (airline:Airline)-[:OPERATES]->(plane:Plane)
RETURN airline.name, count(*) AS planes, round(2013 - avg(plane.year), 1) AS age,
       percentileDisc(plane.seats, 0.5) AS seats, count(DISTINCT plane.manufacturer) AS makers
ORDER BY planes DESC
