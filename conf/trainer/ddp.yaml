# Spawned processes return the weights to the one that was started, and it alone writes results.
defaults:
  - default

strategy: ddp_spawn
devices: 2
