"""From a study and its table to stays that are ready to fit."""
