"""The words and charts of a stay report."""
