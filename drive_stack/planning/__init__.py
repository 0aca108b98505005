"""Where the vehicle should go: a constrained iLQR among the forecasts."""
