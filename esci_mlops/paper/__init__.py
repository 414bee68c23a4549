"""The study's released files and its numbered tables."""
