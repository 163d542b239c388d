"""The verbs that the command line and Python share, a module each. The folders hold their parts."""
