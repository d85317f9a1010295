// Which airline, plane and airport do not belong together, and why?
// DIVERSITY keeps one odd plane from filling the list.
MATCH CLIQUE c = (airline:Airline), (plane:Plane), (airport:Airport)
RETURN airline.name, plane.tailnum, airport.name, outlierness(c) AS score, reasons(c, 2) AS why
ORDER BY score DESC LIMIT 10 DIVERSITY 0.5
