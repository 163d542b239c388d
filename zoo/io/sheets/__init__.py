"""From a text file or workbook to a grid of cells, and from the grid to the table in it."""
