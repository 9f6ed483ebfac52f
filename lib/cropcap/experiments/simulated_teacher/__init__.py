"""A simulated teacher, which fills in the form from people's captions of a photo."""
