"""Splits, metrics and group tests."""
