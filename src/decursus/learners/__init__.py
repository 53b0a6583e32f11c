"""The models that learn from a cohort, and their blend. Either task can use them."""
