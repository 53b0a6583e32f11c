"""The page and the table for the ward round."""
