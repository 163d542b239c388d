"""The assays, each from an instrument's raw files to tables."""
