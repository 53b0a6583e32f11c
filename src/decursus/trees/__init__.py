"""Boosted trees: grown by kernels, and kept and applied as plain arrays."""
