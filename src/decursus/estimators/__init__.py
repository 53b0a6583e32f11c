"""The methods on their own, for use from Python."""
