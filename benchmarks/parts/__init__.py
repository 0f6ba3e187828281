"""The parts of speed.py. Each takes the data folder and returns the rows of a table."""
