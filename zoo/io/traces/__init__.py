"""Sampled signals, read a piece at a time: WAV, text, NumPy, TDMS and HDF5."""
