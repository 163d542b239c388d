"""A table's experimental design, read from its structure: identifiers, the independent unit, and copies."""
