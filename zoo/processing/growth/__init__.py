"""Growth curves: outliers, regression and prediction intervals."""
