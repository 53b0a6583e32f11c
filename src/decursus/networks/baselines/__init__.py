"""The networks that ConCare is compared with, and its ablations."""
