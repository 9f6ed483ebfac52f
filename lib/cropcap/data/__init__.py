"""Photos, data set readers, drawn scenes and the feature cache."""
