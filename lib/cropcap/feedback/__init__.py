"""Written feedback: its record, the feedback networks, their reward, and learning corrections directly."""
