# A short warm-up, then a straight line to zero.
defaults:
  - one_cycle

pct_start: 0.012 # torch divides by zero if this is exactly one step, as 0.01 is of 100
anneal_strategy: linear
