"""What the app shows for a row of the results."""


def view_row(previews, row, tables):
    """The view, and the id of the row's object in it."""
    file, spot = previews.locate_row(row, tables)
    return previews.apply_gates(previews.view(file, spot.view)), spot.id
