"""The checkpoint format, the catalogue, and the predictors that run a checkpoint."""
