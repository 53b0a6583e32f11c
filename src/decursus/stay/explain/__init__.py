"""What each chosen column does to the stay."""
