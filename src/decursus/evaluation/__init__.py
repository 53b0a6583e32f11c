"""Splits, metrics and intervals. Arrays in, arrays out."""
