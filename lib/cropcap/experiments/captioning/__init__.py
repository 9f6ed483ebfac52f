"""The captioning stages, arms and studies."""
