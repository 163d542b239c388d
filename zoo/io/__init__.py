"""Readers, one for each kind of file, and safe writers."""
