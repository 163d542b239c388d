# The root of train, crossval and sweep. Later entries win, so an experiment overrides the groups above it.
defaults:
  - _self_
  - model: null
  - task: classification
  - data: null
  - augmentation: null
  - optimizer: adamw
  - scheduler: one_cycle
  - callbacks: keep_best
  - trainer: default
  - logger: csv
  - preset: default
  - experiment: null
  - optional recipe: ${preset}/${experiment}
  - optional estimator: ${task}/${model} # scikit-learn has another class for each task
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

name: model # the checkpoint is called NAME.TAG
tag: null # by default, the name of the data
seed: 0 # draws the weights, the batches, the splits and simulated data
init: null # a checkpoint to fine-tune
trust: null # modules outside cytozoo whose classes `init` may build
overwrite: false
refit: auto # once scored, the model is trained again on all the data: true, false, or auto where they are scarce
audit: true # crossval also scores the other kind of split
workers: null # processes for folds and trials; by default one for each core
threads: null # for torch in each process; by default the cores are shared out
prefers_cpu: false # for a network so small that a GPU would only wait: trainer=default then leaves it alone
save_every_s: 10 # how often train saves what it needs to resume
int8: false # a unet is also saved, tuned and scored in 8-bit integers, and predicts about twice as fast

# For classifiers.
vote: mean # of a cell's views: the mean of their probabilities, or the majority of their verdicts
prevalence: 0.001 # of a rare population, for the report's precision and enrichment
min_confidence: 0.0 # below this probability, the report leaves a cell undecided

split:
  folds: 5
  test: 0.2
  validation: 0.0 # of what is left to train on
  by_group: true
  file: null # an earlier run's splits.csv

card:
  description: null
  source: null
  licence: null

sweep:
  backend: optuna # or wandb
  trials: 20
  space: {} # each experiment has its own
  trials_folder: null # where a W&B agent's trials leave their results; sweep.yaml sets it

hydra:
  output_subdir: null
  job:
    chdir: false
