"""Each well's forecast, from a checkpoint or from the plate's own controls; or the reason for none."""

from dataclasses import replace

from zoo.assays.checkpoints import load_once
from zoo.assays.spheroids.forecast.controls import UNKNOWN_TREATMENT_TIME, Outcome, forecast_from_controls
from zoo.assays.spheroids.forecast.validation import check_on_plate
from zoo.assays.spheroids.readers.growth_tables import PIXELS, SQUARE_MICROMETRES, metric_and_unit
from zoo.assays.spheroids.settings import CONTROLS, SpheroidSettings
from zoo.assays.spheroids.wells import Well, group_wells
from zoo.errors import UserError, listed
from zoo.plates.treatments import GROUP
from zoo.pretrained.forecaster import Forecast, Forecaster
from zoo.processing.encoders.curves import HOURS, LINE, SIZE
from zoo.processing.growth.prediction_intervals import START_MARGIN_STEPS


def forecast_wells(wells: list[Well], settings: SpheroidSettings) -> dict[Well, Outcome]:
    """Empty if none is asked for."""
    has_drug = settings.treated_at_hours is not None and any(well.facts["treated"] for well in wells)
    has_target = settings.target_area_um2 or settings.target_diameter_um or settings.target_value
    source = settings.forecaster or (CONTROLS if has_drug or has_target else None)
    outcomes: dict[Well, Outcome] = {}
    if source == CONTROLS:
        for group in group_wells(wells, ["plate", "cell_line", "condition"]):
            outcomes |= forecast_from_controls(group, settings.treated_at_hours)
    elif source is not None:
        model = load_once(source, "forecasting")
        _require_same_unit(model, wells)
        outcomes = {well: _forecast_from_checkpoint(well, model, settings.treated_at_hours) for well in wells}
        for group in group_wells(wells, GROUP):
            forecasts = {well: own for well in group if isinstance(own := outcomes[well], Forecast)}
            if reason := check_on_plate(forecasts, len(model.encoder.lines), settings.treated_at_hours):
                outcomes |= dict.fromkeys(forecasts, reason)
    return {
        well: replace(own, size=replace(own.size, ceiling=well.ceiling)) if isinstance(own, Forecast) else own
        for well, own in outcomes.items()
    }


def _require_same_unit(model: Forecaster, wells: list[Well]) -> None:
    learnt, units = metric_and_unit(model.encoder.value)[1], {well.facts["unit"] for well in wells}
    if learnt in (SQUARE_MICROMETRES, PIXELS) and learnt not in units:
        remedy = {PIXELS: "Give pixel_size_um=", None: f"If they are in {learnt}, add unit={learnt}"}
        raise UserError(
            f"{model.spec.name} forecasts {model.encoder.value}, but the sizes are in "
            f"{listed(unit or 'no stated unit' for unit in units)}. "
            + "".join(f"{remedy[unit]}. " for unit in units if unit in remedy)
            + "forecaster=controls takes any unit.",
            setting=("forecaster", "pixel_size_um", "unit"),
        )


def _forecast_from_checkpoint(well: Well, model: Forecaster, treated_at_hours: float | None) -> Outcome:
    encoder, name = model.encoder, well.facts["cell_line"]
    if metric_and_unit(encoder.value)[1] not in (None, well.facts["unit"]):
        return f"the model forecasts {encoder.value}"
    lines = [encoder.line_number(name)] if name or not encoder.lines else list(range(len(encoder.lines)))
    if lines == [-1]:
        return f"it is of the line {name}, and the model knows only {listed(encoder.lines)}"
    if well.facts["treated"] and treated_at_hours is None:
        return UNKNOWN_TREATMENT_TIME
    until = treated_at_hours if well.facts["treated"] else None
    outcomes = {line: _forecast_as_line(well, model, line, until) for line in lines}
    accepted = [own for own in outcomes.values() if isinstance(own, Forecast)]
    accepted = [own for own in accepted if own.hours[0] == min(other.hours[0] for other in accepted)]
    if len(accepted) > 1:
        return f"it could be of any of the lines {listed(encoder.lines)}: name it with cell_line="
    if accepted or len(set(outcomes.values())) == 1:
        return accepted[0] if accepted else outcomes[lines[0]]
    return "; ".join(f"as {encoder.lines[line]}, {own}" for line, own in outcomes.items())


def _forecast_as_line(well: Well, model: Forecaster, line: int, treated_at_hours: float | None) -> Outcome:
    """Scans from long before any that the model learnt from are passed over."""
    encoder, hours = model.encoder, well.curve[:, HOURS]
    start = encoder.from_hours
    calibration = model.calibrations.get(line)
    if calibration and (hours[hours >= start] < calibration.starts[0]).any():
        start = calibration.starts[0] + (START_MARGIN_STEPS - 0.5) * encoder.step_hours
    curve = well.curve[(hours >= start) & (well.curve[:, SIZE] > 0)]
    curve[:, LINE] = line
    if fault := encoder.fault(curve):
        return f"{fault} from {start:g} h on" if start else fault
    last_early = curve[encoder.is_early(curve)][-1, HOURS]
    if treated_at_hours is not None and last_early > treated_at_hours:
        return f"the model reads its sizes up to {last_early:g} h, which is after the treatment"
    (own,) = model.forecasts([curve])
    return own.refusal or replace(own, line=encoder.lines[line] if encoder.lines else None)
