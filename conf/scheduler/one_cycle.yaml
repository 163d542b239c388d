_target_: torch.optim.lr_scheduler.OneCycleLR
_partial_: true
max_lr: ${optimizer.lr}
cycle_momentum: false
