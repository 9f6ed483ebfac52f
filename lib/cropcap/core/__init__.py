"""Plumbing: devices, processes, checkpoints and files."""
