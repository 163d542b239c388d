"""From a config to a fitted model, as train, crossval and sweep share it."""
