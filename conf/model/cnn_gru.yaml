_target_: zoo.models.cnn_gru.CnnGru
size_px: 24 # of the masks that it draws, with soft edges
field_um: 25.0 # what they span
widths: [8, 16, 16]
hidden_size: 40
dropout: 0.1
readout: mean
