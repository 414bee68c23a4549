"""From tables of text to judged pairs."""
