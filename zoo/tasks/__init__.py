"""LightningModules: what a network is trained to do."""
