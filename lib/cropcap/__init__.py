"""A2-RL photo cropping and captioning taught by written feedback, rebuilt from their papers."""
