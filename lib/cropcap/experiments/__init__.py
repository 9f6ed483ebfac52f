"""Training the methods in a run, comparing them over seeds, and judging the papers' claims."""
