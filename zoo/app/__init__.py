"""``cytozoo app``: a local web page over the same workflows as the command line."""
