_target_: zoo.models.recurrent.Recurrent
cell: lstm
hidden_size: 50
layers: 2
dense_size: 24
dropout: 0.1
readout: mean # of the states along the track, or the last one
