// How complete are the records?
MATCH (plane:Plane)
UNWIND ['year', 'seats', 'model', 'engine'] AS attribute
RETURN attribute, count(*) - count(plane[attribute]) AS missing ORDER BY missing DESC, attribute;

// Airports without a time zone, and whether any flight went there.
MATCH (airport:Airport) WHERE airport.tzone IS NULL
RETURN airport.faa, airport.name, EXISTS { (airport)<-[:SERVES]-() } AS served
