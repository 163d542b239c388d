_target_: lightning.Trainer
max_epochs: 30
accelerator: auto # an NVIDIA GPU if there is one
devices: 1
precision: 32
enable_progress_bar: false # a bar for each batch would slow small networks; cytozoo shows epochs
enable_model_summary: false
num_sanity_val_steps: 0
use_distributed_sampler: false # the datamodules deal out the samples themselves, each one once
