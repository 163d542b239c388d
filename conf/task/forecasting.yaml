_target_: zoo.tasks.forecasting.Forecasting
log: ${data.log}
regression: ${data.log} # the network learns what a regression misses
knots: 9 # early sizes at which the regression may bend
