_target_: zoo.datamodules.features.FeatureData
path: null # a table with a row for each cell, a folder of them, an analysis, or phase maps in LABEL/RUN/
label: label
label_table: null # for an analysis: a table of cells' ids and labels
group: auto # the column of runs, wells or fields; null for none
features: null # by default, every column of measurements
classes: null # by default, all
asinh_cofactor: null # takes asinh(value / cofactor), which FCS files get anyway, with one that suits their range
normalise_by: null # the column of plates or days: each is scaled to the median and MAD of its own controls
controls: null # their name, such as DMSO
control_column: null # where that name stands; by default among the labels
pixel_size_um: null # for phase maps that do not state these two; without them, features stay in pixels
wavelength_nm: null
balance: 1.0 # 0 weighs samples alike; 1 weighs classes alike, and groups within a class
batch_size: 64
