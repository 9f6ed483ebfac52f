"""The phrase-based captioner, Show-Attend-Tell, their metrics and their trainers."""
