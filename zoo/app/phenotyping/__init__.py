"""Teaching a classifier by sorting cells: all of the Phenotypes screen but its layout."""
