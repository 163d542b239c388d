"""One encoder for each modality: from a user's raw data to a model's input."""
