"""Spheroids and organoids: growth and drug effects, from pictures or IncuCyte exports."""
