_target_: zoo.datamodules.curves.CurveData
path: null # a table with well, hours and sizes, or the folder of a spheroid analysis; by default simulated
label: auto # the column of cell lines
group: auto
classes: null # the lines to use
value: null # by default area_um2, area_px or value
early_points: 5
later_points: null # by default as many as the wells have, up to 36
step_hours: null # by default the usual time between scans
from_hours: 0 # earlier scans are ignored
log: true
batch_size: 32
