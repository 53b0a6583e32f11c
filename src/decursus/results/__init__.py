"""What both tasks hand back: the parts of results.json that they share, and `check`'s tables."""
