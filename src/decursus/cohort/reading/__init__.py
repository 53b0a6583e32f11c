"""From a study's tables to records, each tied to a subject and a time."""
