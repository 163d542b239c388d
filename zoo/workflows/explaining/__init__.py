"""The parts of ``explain``: what is explained, the methods, and their checks."""
