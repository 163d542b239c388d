# Needs split.validation above 0.
_target_: torch.optim.lr_scheduler.ReduceLROnPlateau
_partial_: true
factor: 0.3
patience: 5
