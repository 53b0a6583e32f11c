"""Boosted trees: fitted with LightGBM, kept and applied as plain arrays."""
