"""Association-based outliers: attribute clusters, link scores and their explanations."""
