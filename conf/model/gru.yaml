_target_: zoo.models.recurrent.Recurrent
cell: gru
hidden_size: 50
layers: 2
dense_size: 24
dropout: 0.0
readout: mean # of the states along the track, or the last one
