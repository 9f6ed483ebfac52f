"""Using the trained models on people's own photos, and the commands."""
