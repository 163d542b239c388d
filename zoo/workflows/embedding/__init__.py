"""The parts of ``cytozoo embed``."""
