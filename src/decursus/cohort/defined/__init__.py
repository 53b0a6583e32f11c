"""Outcomes that a study defines from its stays or its measurements, and does not read from a column."""
