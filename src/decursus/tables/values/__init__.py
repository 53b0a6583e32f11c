"""The one pass over cell values, for both tasks: what a cell means beyond its plain number or date."""
