_target_: zoo.datamodules.outlines.OutlineData
path: null # the output folder of `analyze deformability`; by default, simulated outlines
label: label
group: auto
classes: null
x_range_um: [-30, 170]
points: 20
resample: true # on x, which hides the cell's speed; false pads the frames
simulated_cells: 600
balance: 1.0
batch_size: 32
