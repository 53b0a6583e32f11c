"""Columns that cannot be known when a prediction is made.

A check lives in the file of its idea and returns a `Finding`. `risk.py` and `stay.py` run each task's checks.
"""
