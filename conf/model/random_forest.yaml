_target_: sklearn.ensemble.RandomForestClassifier
n_estimators: 200
min_samples_leaf: 5
max_features: sqrt
max_depth: null
random_state: ${seed}
