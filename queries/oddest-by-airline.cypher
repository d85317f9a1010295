// Whose records should be checked first? Rolls the scores of paths up to the airline.
MATCH p = (airline:Airline)--(:Plane)--(:Airport)
RETURN airline.name, count(*) AS paths, round(avg(outlierness(p)), 2) AS usual,
       round(max(outlierness(p)), 2) AS worst
ORDER BY worst DESC
