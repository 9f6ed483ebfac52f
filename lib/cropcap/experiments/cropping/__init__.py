"""The cropping stages, arms and studies."""
