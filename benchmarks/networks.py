"""A year's backtest on 17 years of days, training included, against a plain Keras script.

    python -m benchmarks.networks [--epochs N] [MODEL ...]

Both sides train the same layers with the same epochs and batch size, measure a held-out loss at each epoch
and predict all windows at once. Ours also takes out the seasons, learns error bands and runs the baselines.
They take turns, and each time is the median of three.
"""

import argparse
from functools import partial

import numpy as np
import xarray as xr
from numpy.lib.stride_tricks import sliding_window_view
from scipy.signal import lfilter

import aodgrid as ag
from aodgrid.models.neural.backend import load_keras
from benchmarks.timing import cpu_seconds, print_table

HORIZON, TEST_DAYS = 7, 365
ROUNDS = 3


def simulated_series() -> xr.DataArray:
    time = xr.date_range("2003", "2019-12-31")
    weather = lfilter([0.15], [1, -0.8], np.random.default_rng(0).normal(size=len(time)))
    values = np.exp(-1.1 + 0.35 * np.sin(2 * np.pi * np.arange(len(time)) / 365.25) + weather)
    return xr.DataArray(values, {"time": time}, name="aod550")


def plain_layers() -> dict:
    """Each network in Keras's own layers, as a function that makes them."""
    layers = load_keras().layers
    dense, lstm = layers.Dense, layers.LSTM
    both, sequence = layers.Bidirectional, partial(layers.LSTM, return_sequences=True)

    def convlstm():
        return [layers.Reshape((5, 1, 6, 1)), layers.ConvLSTM2D(32, (1, 2)), layers.Flatten()]

    def normalized():
        first, second = sequence(64, activation="relu"), lstm(32, activation="relu")
        return [first, layers.BatchNormalization(), second, layers.BatchNormalization()]

    def time2vec():
        from aodgrid.models.neural.layers import Time2Vec

        return [Time2Vec(2), *normalized()]

    return {
        "convlstm": convlstm,
        "convlstm-ridge": convlstm,
        "mlp": lambda: [layers.Flatten(), dense(100, "relu")],
        "lstm": lambda: [lstm(150)],
        "bilstm": lambda: [both(sequence(50)), both(lstm(50)), layers.Dropout(0.0001)],
        "stacked-lstm": lambda: [sequence(100), lstm(100)],
        "cnn-lstm": lambda: [layers.Conv1D(64, 1, activation="relu"), layers.MaxPooling1D(2), lstm(50)],
        "encoder-decoder": lambda: [lstm(100), layers.RepeatVector(HORIZON), sequence(100)],
        "seasonal-lstm": lambda: [lstm(64), layers.Dropout(0.2), dense(32, "relu")],
        "batchnorm-lstm": normalized,
        "time2vec-lstm": time2vec,
        "mlp-lstm": lambda: [dense(10, "tanh"), dense(5, "tanh"), dense(1), lstm(128), dense(100, "relu")],
    }


def plain_script(name: str, series: xr.DataArray, epochs: int) -> np.ndarray:
    keras, settings = load_keras(), ag.models.resolve(name)
    lags, top, month = settings.lags or 30, float(series[:-TEST_DAYS].max()), series.time.dt.month.values
    channels = [series.values / top]
    if name == "seasonal-lstm":
        channels += [np.sin(month * np.pi / 6), np.cos(month * np.pi / 6), np.isin(month, (2, 4, 6, 12))]
    if name == "time2vec-lstm":
        channels.append(series.time.dt.dayofyear.values / 365)
    windows = sliding_window_view(np.column_stack(channels), lags + HORIZON, axis=0).swapaxes(1, 2)
    x, y = windows[:, :lags].astype("float32"), windows[:, lags:, 0].astype("float32")
    head = [keras.layers.Dense(HORIZON)]
    if name == "encoder-decoder":
        head = [keras.layers.Dense(1), keras.layers.Flatten()]
    model = keras.Sequential([keras.Input(x.shape[1:]), *plain_layers()[name](), *head])
    model.compile("adam", "mse")
    past, test = slice(-TEST_DAYS), slice(HORIZON - 1 - TEST_DAYS, None)
    model.fit(x[past], y[past], settings.batch_size, epochs, verbose=0, validation_split=settings.validation)
    if name != "convlstm-ridge":
        return model.predict(x[test], verbose=0) * top
    from sklearn.linear_model import BayesianRidge

    features = keras.Model(model.inputs[0], model.layers[-2].output).predict(x, verbose=0)
    fits = [BayesianRidge().fit(features[past], target[past]) for target in y.T]
    return np.column_stack([fit.predict(features[test]) for fit in fits]) * top


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", help="networks to time; by default all")
    parser.add_argument("--epochs", type=int, help="by default 10 for convlstm and mlp, and 2 for the others")
    arguments = parser.parse_args()
    series = simulated_series()
    backtest = partial(series.aod.backtest, HORIZON, start="2019-01-01")

    def rows():
        yield "bayesian-ridge", "", f"{cpu_seconds(partial(backtest, ['bayesian-ridge'])):.2f}", "", ""
        # Neither side pays for loading Keras or compiled code.
        series[-1500:].aod.forecast(HORIZON, "lstm", units=2, epochs=1, fill="linear")
        plain_script("mlp", series[-500:], 1)
        for name in arguments.models or plain_layers():
            epochs = arguments.epochs or (10 if name in ("convlstm", "mlp") else 2)
            sides = (
                partial(backtest, [name], epochs=epochs, patience=None),
                partial(plain_script, name, series, epochs),
            )
            times = [[cpu_seconds(side, repeats=1) for side in sides] for _ in range(ROUNDS)]
            ours, plain = np.median(times, axis=0)
            yield name, epochs, f"{ours:.1f}", f"{plain:.1f}", f"{ours / plain:.2f}"

    print_table(["Model", "Epochs", "aodgrid (CPU s)", "Plain Keras (CPU s)", "Ratio"], rows())


if __name__ == "__main__":
    main()
