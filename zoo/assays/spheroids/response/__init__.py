"""A drug's effect on each well, and its dose response."""
