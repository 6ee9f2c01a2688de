"""One training loop for every model, and the run folder that it fills."""
