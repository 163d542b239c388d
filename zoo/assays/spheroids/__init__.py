"""Size, hypoxia, forecast and drug effect for a plate of spheroids."""
