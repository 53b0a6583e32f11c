"""What other rows and tables say of a stay: earlier stays, codes, and whether the study includes it."""
