"""A points score: a few conditions, whole points for each, and a table from the total to the risk."""
