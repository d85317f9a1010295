// Which airports are in the densest part of the network, and how many airlines serve them?
CALL cliquescope.coreness.stream({nodeLabels: ['Plane', 'Airport']}) YIELD node AS airport, coreness
MATCH (airport:Airport)<-[:SERVES]-(airline:Airline)
RETURN airport.name, coreness, count(airline) AS airlines
ORDER BY coreness DESC, airlines DESC LIMIT 10
