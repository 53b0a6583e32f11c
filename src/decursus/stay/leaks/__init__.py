"""Columns that cannot be known at admission."""
