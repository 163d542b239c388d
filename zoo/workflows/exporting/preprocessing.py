"""The cropping and normalisation of a plane, in traceable operations."""

import torch
from torch import Tensor
from torch.nn import functional

from zoo.processing.borders import MOST_BORDERS
from zoo.processing.instances.intensity import CEILING, FLOOR, GLARE, TILES
from zoo.workflows.exporting.traceable import count_up, measure_shape, rank_values, take_median, take_quantile


def crop_blank_border(plane: Tensor) -> tuple[Tensor, Tensor]:
    """What lies inside any constant or NaN border, and the row and column at which that begins."""
    corner = torch.zeros(2)
    for _ in range(MOST_BORDERS):
        shape = measure_shape(plane)
        depths = torch.stack([_count_blank_lines(side) for side in _view_sides(plane)])
        depths = depths * ((shape - depths[:2] - depths[2:]).min() > TILES).float()
        inner = _crop(plane, depths[:2], shape - depths[2:])
        # A border ends abruptly, so a background that is clipped to zero is none.
        blank_shares = [
            _equals(inside[0], side[0, 0]).float().mean()
            for side, inside in zip(_view_sides(plane), _view_sides(inner), strict=True)
        ]
        is_varied = _equals(inner, inner[0, 0]).float().min() == 0
        depths = depths * ((torch.stack(blank_shares) < 0.5) & is_varied).float()
        plane, corner = _crop(plane, depths[:2], shape - depths[2:]), corner + depths[:2]
    return plane, corner


def restore_border(labels: Tensor, corner: Tensor, shape: Tensor) -> Tensor:
    """``labels`` placed at ``corner`` in a background of ``shape``."""
    padded, sides = functional.pad(labels, (1, 1, 1, 1)), measure_shape(labels)
    for axis in (0, 1):
        places = (count_up(shape[axis].long()).float() - corner[axis] + 1).relu()
        padded = padded.index_select(axis, torch.minimum(places, sides[axis] + 1).long())
    return padded


def normalise_intensity(plane: Tensor) -> tuple[Tensor, Tensor]:
    """The plane with its background at 0 and a bright object at 1; and whether anything stands out."""
    is_known = plane.isfinite()
    plane = torch.where(is_known, plane, 0.0)
    darker, is_usable = torch.minimum(plane[:, 1:], plane[:, :-1]), is_known[:, 1:] & is_known[:, :-1]
    steps = rank_values((plane[:, 1:] - plane[:, :-1]).abs(), is_usable)
    grey_step = rank_values(steps, steps > 0)[0]
    holds_integers = (plane - plane.round()).abs().max() == 0
    least_span = torch.maximum(8 * _measure_noise(plane, is_known, steps), 4 * holds_integers.float())
    is_usable = is_usable & ~_find_glare(darker, torch.maximum(least_span, 8 * grey_step))
    ranked = _drop_blank(rank_values(darker, is_usable), least_span)
    background, middle, *bright = (
        take_quantile(ranked, share) for share in (0.02, 0.5, 0.995, 0.9995, 0.99995)
    )
    top = bright[0]
    for level in reversed(bright):
        top = torch.where(level - middle > least_span, level, top)
    span = torch.maximum(top - background, least_span)
    scaled = (plane - background) * is_known / torch.where(span > 0, span, 1.0)
    return _remove_hot_pixels(scaled.clamp(FLOOR, CEILING)), top - middle > least_span


def may_be_inverted(plane: Tensor) -> Tensor:
    """Whether the grey values reach about as far below their median as above it, or further."""
    ranked = rank_values(plane.nan_to_num(0, 0, 0), plane.isfinite())
    dark, middle, bright = (take_quantile(ranked, share) for share in (0.002, 0.5, 0.99))
    return middle - dark > 0.8 * (bright - middle)


def _view_sides(plane: Tensor) -> list[Tensor]:
    """With the first axis running inwards from the top, left, bottom and right."""
    return [plane, plane.T, plane.flip(0), plane.T.flip(0)]


def _count_blank_lines(lines: Tensor) -> Tensor:
    others = (~_equals(lines, lines[0, 0])).float().sum(dim=1)
    return (others.cumsum(0) == 0).float().sum()


def _equals(values: Tensor, blank: Tensor) -> Tensor:
    return (values == blank) | (values.isnan() & blank.isnan())


def _crop(plane: Tensor, start: Tensor, stop: Tensor) -> Tensor:
    rows, columns = (count_up(start[axis].long(), stop[axis].long()) for axis in (0, 1))
    return plane.index_select(0, rows).index_select(1, columns)


def _measure_noise(plane: Tensor, is_known: Tensor, steps: Tensor) -> Tensor:
    """From the ranked ``steps`` between neighbours, or longer ones where neighbours share their noise."""
    largest = 3 * take_quantile(steps, 0.97)
    winsorised = torch.minimum(steps, torch.where(largest > 0, largest, steps.max()))
    longer = rank_values((plane[:, 3:] - plane[:, :-3]).abs(), is_known[:, 3:] & is_known[:, :-3])
    is_smaller = (counts := torch.ones_like(longer)).cumsum(0) <= counts.sum() / 2
    return torch.maximum(0.886 * winsorised.mean(), 4 * (longer * is_smaller).mean())


def _find_glare(plane: Tensor, least_contrast: Tensor) -> Tensor:
    """A mask of the few tiles that far outshine all others, as a scale bar or dust makes them."""
    shape = measure_shape(plane)
    sides = (shape / TILES).floor()
    rows, columns = (count_up(TILES * side.long()).reshape(TILES, -1) for side in sides.unbind())
    places = rows[:, None, :, None] * shape[1].long() + columns[None, :, None, :]
    tiles = plane.flatten()[places.reshape(TILES**2, -1)].sort(dim=1).values.T
    size = sides.prod()
    contrast = tiles[(size - 1 - (size / 100).floor()).long()] - tiles[(size / 50).long()]
    is_shown = contrast > least_contrast
    glare, shown = (contrast > GLARE * take_median(contrast, is_shown)).float(), is_shown.float().sum()
    glare = (glare * ((shown >= TILES) & (4 * glare.sum() <= shown)).float()).reshape(TILES, TILES)
    for axis in (0, 1):
        tile = (count_up(shape[axis].long()).float() / sides[axis]).clamp(max=TILES - 1)
        glare = glare.index_select(axis, tile.long())
    return glare > 0


def _drop_blank(ranked: Tensor, least_span: Tensor) -> Tensor:
    """Without a constant fill far below the background, as in the corners of a rotated image."""
    is_rest = ranked > ranked[0]
    rest = ranked.index_select(0, (is_rest | (ranked[-1] == ranked[0])).nonzero()[:, 0])
    background, middle = take_quantile(rest, 0.02), take_quantile(rest, 0.5)
    gap = torch.maximum(least_span, 2 * (middle - background))
    is_filled = (is_rest.float().mean() >= 0.5) & (background - ranked[0] > gap) & (gap > 0)
    return ranked.index_select(0, (is_rest | ~is_filled).nonzero()[:, 0])


def _remove_hot_pixels(plane: Tensor) -> Tensor:
    padded = functional.pad(plane[None, None], (1, 1, 1, 1), "replicate")[0, 0]
    shifts = (slice(None, -2), slice(1, -1), slice(2, None))
    median = torch.stack([padded[rows, columns] for rows in shifts for columns in shifts], dim=2)
    median = median.sort(dim=2).values[:, :, 4]
    return torch.where(plane > 1 + 2 * median.abs(), median, plane)
