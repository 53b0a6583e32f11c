"""A network as a learner: its batches, its loss and its training."""
