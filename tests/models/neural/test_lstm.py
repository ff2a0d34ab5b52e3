from importlib.util import find_spec

import numpy as np
import pytest

from aodgrid.kernels.lstm import Recurrence
from aodgrid.models.neural.backend import load_keras
from aodgrid.models.neural.training import _training_step

needs_keras = pytest.mark.skipif(find_spec("keras") is None, reason="needs the deep extra")


def test_one_step_follows_the_formula_over_the_whole_range_and_keeps_nan():
    x = np.append(np.linspace(-30, 30, 1201), [1e30, -1e30, np.nan]).astype(np.float32)
    weights = np.float32([[0] * 4, [1] * 4, [0] * 4])
    gate = (1 + np.tanh(x / 2.0, dtype=float)) / 2
    found = Recurrence(1, relu=False).forward(x[:, None, None], weights).ravel()
    np.testing.assert_allclose(found, gate * np.tanh(gate * np.tanh(x)), atol=1e-6)


@needs_keras
@pytest.mark.parametrize(
    "options",
    [{}, {"activation": "relu", "go_backwards": True}, {"activation": "elu"}, {"use_bias": False}],
    ids=str,
)
def test_outputs_and_training_are_those_of_keras(options):
    from aodgrid.models.neural.lstm import LSTM

    keras, random = load_keras(), np.random.default_rng(0)

    def network(kind):
        both_ways = keras.layers.Bidirectional(kind(3, return_sequences=True))
        model = keras.Sequential([keras.Input((7, 2)), both_ways, kind(5, **options)])
        # With plain gradient descent, equal weights mean equal gradients.
        model.compile(keras.optimizers.SGD(1.0), "mse", run_eagerly=kind is not LSTM)
        return model

    ours, theirs = network(LSTM), network(keras.layers.LSTM)
    start = [random.normal(0, 0.5, part.shape) for part in theirs.get_weights()]
    batches = [(random.normal(size=(n, 7, 2)), random.normal(size=(n, 5))) for n in (9, 9, 4)]
    for model in (ours, theirs):
        model.set_weights(start)
        for batch in batches:
            model.train_on_batch(*batch)
    for found, expected, before in zip(ours.get_weights(), theirs.get_weights(), start, strict=True):
        assert np.abs(expected - before).max() > 1e-3
        np.testing.assert_allclose(found, expected, atol=1e-5)
    inputs = batches[0][0]
    np.testing.assert_allclose(ours.predict_on_batch(inputs), theirs.predict_on_batch(inputs), atol=1e-5)


@needs_keras
def test_the_training_step_is_that_of_keras():
    from aodgrid.models.neural.lstm import LSTM

    keras, random = load_keras(), np.random.default_rng(0)
    ours, theirs = (
        keras.Sequential([keras.Input((7, 2)), keras.layers.Dense(3), kind(5)])
        for kind in (LSTM, keras.layers.LSTM)
    )
    ours.set_weights(theirs.get_weights())
    ours.compile(keras.optimizers.Adam(0.05), "mse")
    theirs.compile(keras.optimizers.Adam(0.05), "mse", run_eagerly=True)
    step = _training_step(ours)
    for rate in (0.05, 0.05, 0.01):
        ours.optimizer.learning_rate = theirs.optimizer.learning_rate = rate
        batch = random.normal(size=(9, 7, 2)), random.normal(size=(9, 5))
        theirs.reset_metrics()
        assert float(step(*batch)) == pytest.approx(float(theirs.train_on_batch(*batch)), rel=1e-5)
    for found, expected in zip(ours.get_weights(), theirs.get_weights(), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-4)
