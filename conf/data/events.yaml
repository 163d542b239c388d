defaults:
  - features
  - _self_

_target_: zoo.datamodules.events.EventData
path: null # a scatter analysis, a CSV or FCS table, or a folder of them; by default, simulated events
simulated_runs: 4 # of each class, 10 s long
