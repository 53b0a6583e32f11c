"""From raw columns to a regression's terms."""
