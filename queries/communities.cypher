// Do the planes fall into groups by where they fly, and whose are they?
CALL cliquescope.leiden.stream({nodeLabels: ['Plane', 'Airport']}) YIELD node, community
MATCH (airline:Airline)-[:OPERATES]->(node)
WITH community, airline, count(*) AS planes ORDER BY planes DESC
RETURN community, sum(planes) AS planes, collect(airline.carrier)[..3] AS mainly
ORDER BY planes DESC
