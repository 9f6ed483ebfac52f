"""The View Finding Network and the A2-RL agent."""
