from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from drive_stack.offline.predict import predict_file
from drive_stack.prediction.parameters import PredictorParameters
from drive_stack.prediction.weights import load_network, save_network

STORED = Path(__file__).with_name("format_1") / "weights.safetensors"  # written by the code of commit 39c49a3
# What that code forecast with it for track 1 at 6 s: probability, x, y, sigma_x, sigma_y, correlation.
FORECAST = [
    [0.3596, 63.8927, 3.2029, 3.6617, 2.2146, 0.6497],
    [0.3565, 64.2664, 3.1267, 3.5314, 2.0691, 0.6152],
    [0.2839, 62.5183, 3.6616, 4.1189, 1.8580, 0.5582],
]


@pytest.mark.parametrize("saved_again", [False, True])
def test_weights_of_format_1_forecast_as_they_did(tmp_path, saved_again):
    frame, weights = np.arange(20), STORED
    if saved_again:
        save_network(load_network(STORED), weights := tmp_path / "again.safetensors")
    paths = [{"track_id": n, "x": (8 - n) * frame / 10 + 9 * n, "y": 0.002 * n * frame**2} for n in range(3)]
    pd.concat(map(pd.DataFrame, paths)).assign(timestamp_ms=np.tile(100 * frame, 3)).to_csv(tmp_path / "tracks.csv")
    forecasts = predict_file(tmp_path / "tracks.csv", None, PredictorParameters("cpu", str(weights))).forecasts
    ends = forecasts.query("track_id == 1 and time == 6")
    np.testing.assert_allclose(
        ends[["probability", "x", "y", "sigma_x", "sigma_y", "correlation"]], FORECAST, atol=2e-4
    )
