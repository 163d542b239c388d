# @package _global_
# The method as published: recipe/paper/EXPERIMENT.yaml holds what differs.
preset: paper
