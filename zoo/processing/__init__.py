"""Array functions that training and prediction share. Nothing here imports torch."""
