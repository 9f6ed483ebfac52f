"""Written feedback: its record, a simulated teacher, the feedback network and its reward."""
