_target_: zoo.datamodules.tracks.TrackData
path: null # a table with cell_id, frame, x_um and features; by default, simulated tracks
label: label
group: auto
features: null # by default aspect_ratio, perimeter_um, deformability and area_um2, where present
classes: null
x_range_um: [-30, 170]
points: 20
resample: true # on x, which hides the cell's speed; false pads the frames
simulated_cells: 600
balance: 1.0
batch_size: 96
