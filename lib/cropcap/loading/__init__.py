"""Opening trained models from their checkpoints alone: those in the package, or a run folder's."""
