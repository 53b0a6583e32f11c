"""The words and charts of a risk report."""
