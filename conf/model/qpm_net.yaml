_target_: zoo.models.qpm_net.QpmNet
hidden_size: 64
dropout: 0.5
