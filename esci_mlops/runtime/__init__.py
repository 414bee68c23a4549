"""Checkpoints, devices and batching, for scoring and training alike."""
