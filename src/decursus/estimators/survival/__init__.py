"""Cox regression and survival curves on a caller's own table."""
