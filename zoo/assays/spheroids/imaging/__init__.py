"""From a picture of a well to its size and hypoxic area."""
