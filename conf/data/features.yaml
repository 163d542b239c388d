_target_: zoo.datamodules.features.FeatureData
path: null # a table with a row for each cell, or a folder of them
label: label
group: auto # the column of runs, wells or fields; null for none
features: null # by default, every column of measurements
classes: null # by default, all
asinh_cofactor: null # takes asinh(value / cofactor), as is usual for cytometer channels
balance: 1.0 # 0 weighs samples alike; 1 weighs classes alike, and groups within a class
batch_size: 64
