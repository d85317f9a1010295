// Which planes are too small for where they are said to have flown?
MATCH (plane:Plane)-[:FLEW_TO]->(airport:Airport)
WHERE plane.seats < 10 AND airport.lon < -100
RETURN CASE WHEN plane.type = 'Rotorcraft' THEN 'helicopter' ELSE 'light aircraft' END AS kind,
       plane.tailnum, plane.model, plane.seats, count(*) AS airports
ORDER BY airports DESC LIMIT 10
