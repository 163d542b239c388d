defaults:
  - default

accelerator: gpu
precision: 16-mixed
