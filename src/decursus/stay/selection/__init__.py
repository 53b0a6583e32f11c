"""Choosing a stay model's columns."""
