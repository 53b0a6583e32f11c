"""From cells to ids, numbers and dates."""
