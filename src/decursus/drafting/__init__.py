"""What `init` does: profiling a table, then drafting each task's study."""
