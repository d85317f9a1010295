// Is one manufacturer filed under several names? Groups them by their first word.
MATCH (plane:Plane)
WITH split(plane.manufacturer, ' ')[0] AS word, collect(DISTINCT plane.manufacturer) AS spellings,
     count(*) AS planes
WHERE size(spellings) > 1
RETURN word, planes, spellings ORDER BY planes DESC
