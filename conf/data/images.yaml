_target_: zoo.datamodules.images.ImageData
path: null # LABEL/file or LABEL/RUN/file, or an analysis with crops=true; by default, simulated masks
label: label # for crops: a column of the sample sheet, plate map or label_table; or populations
label_table: null # for crops: a table of cells' ids and labels
group: auto
classes: null
size_px: null # what the network sees; by default the pictures' own size, up to 64
intensity: auto # relative, above_background or absolute; or a list, with one for each channel
simulated_cells: 600
balance: 0.25 # 0 weighs samples alike, and 1 classes
batch_size: 64
