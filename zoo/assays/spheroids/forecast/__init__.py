"""Each well's growth forecast."""
