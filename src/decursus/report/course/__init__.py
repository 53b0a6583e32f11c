"""Pages for a stay study with measurements."""
