"""Photodiode traces in each format."""
