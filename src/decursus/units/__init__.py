"""Units of measurement as hospitals write them, and the conversions between them."""
