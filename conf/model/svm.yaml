_target_: sklearn.svm.SVC
kernel: rbf
C: [0.3, 3, 30]
gamma: [0.01, scale, 1]
search: [C, gamma] # where these are lists, folds of the training data choose from them
