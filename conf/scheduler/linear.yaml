# A short warm-up, then a straight line to zero.
defaults:
  - one_cycle

pct_start: 0.01
anneal_strategy: linear
