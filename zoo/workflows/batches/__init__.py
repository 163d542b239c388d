"""The parts of ``cytozoo analyze``, which all assays and the app share."""
