"""What notebooks and pages show: figures, the viewer, the studio and the form."""
