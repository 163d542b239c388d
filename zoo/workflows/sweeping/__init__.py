"""The parts of ``cytozoo sweep``."""
