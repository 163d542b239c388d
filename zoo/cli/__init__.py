"""The ``cytozoo`` command."""
