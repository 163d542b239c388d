_target_: zoo.tasks.muon.Muon
_partial_: true
lr: 0.006
weight_decay: 0.05
bfloat16: false # quicker on hardware that has it
