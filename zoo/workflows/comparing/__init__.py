"""The parts of ``cytozoo compare``."""
