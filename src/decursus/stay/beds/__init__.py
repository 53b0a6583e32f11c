"""The forecast of occupied beds, and its test on past weeks."""
