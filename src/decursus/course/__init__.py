"""Stays that are under way: the days left and how they end, from everything recorded so far."""
