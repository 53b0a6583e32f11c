"""What readers ask first: existing scores, alerts, sites, months, and observed over expected."""
