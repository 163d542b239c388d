_target_: lightning.pytorch.loggers.WandbLogger
project: cytozoo
entity: null
name: null
offline: false
