"""Which variables and baseline columns a model gets, judged on training patients."""
