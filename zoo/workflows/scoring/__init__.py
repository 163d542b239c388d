"""How each kind of model is scored and reported."""
