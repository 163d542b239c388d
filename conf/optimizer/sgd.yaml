_target_: torch.optim.SGD
_partial_: true
lr: 0.03
momentum: 0.9
weight_decay: 0.0005
