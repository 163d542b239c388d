_target_: zoo.tasks.forecasting.Forecasting
log: ${data.log}
