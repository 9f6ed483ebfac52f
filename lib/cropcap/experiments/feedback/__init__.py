"""The feedback stages, arms and studies."""
