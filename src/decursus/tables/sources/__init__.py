"""From files, databases and frames to cells under column names."""
