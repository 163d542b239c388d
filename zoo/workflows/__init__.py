"""The verbs that the command line and Python share."""
