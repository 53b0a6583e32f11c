"""What the two tasks have in common, and what the commands ask of each."""
