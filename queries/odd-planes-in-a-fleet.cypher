// Which planes fit their airline's fleet least? A single link can be scored too.
// `surprise` is the method that is best at rare values.
MATCH p = (airline:Airline)-[:OPERATES]->(plane:Plane)
RETURN airline.name, plane.tailnum, plane.manufacturer, plane.model,
       outlierness(p, {method: 'surprise'}) AS score, reasons(p, 1) AS why
ORDER BY score DESC LIMIT 10
