"""Risk and length of stay, each behind the one interface that the commands use."""
