"""What people say about captions: the store that keeps it, and the questions that collect it."""
