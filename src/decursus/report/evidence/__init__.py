"""The sections that a report has only where the study calls for them."""
