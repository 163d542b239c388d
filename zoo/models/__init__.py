"""Plain networks, built as ``Network(input_shape, n_outputs, **settings)``."""
