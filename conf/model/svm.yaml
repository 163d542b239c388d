_target_: sklearn.svm.SVC
kernel: rbf
asinh: true # draws in each feature's long tail, by as much as the training data call for
most_samples: 20000 # to train on, since the time grows as their square; null for all
C: [1, 10, 100]
gamma: [0.01, scale, 1]
search: [C, gamma] # where these are lists, folds of the training data choose from them
