_target_: zoo.models.qpm_net.QpmNet
hidden_size: 64
dropout: 0.5
# derived, flat, or nested classes such as [a,{NB:[b,c]}]. auto is derived if there are fractal features.
tree: auto
feature_set: auto # chosen for each node on validation data; or conventional, fractal, hybrid, or a list
