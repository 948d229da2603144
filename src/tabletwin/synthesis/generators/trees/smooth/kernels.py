"""The compiled loops that train and run the network, and read its mixtures.

They share one file because Numba's cache does not notice when a called function's file changes.
A step of NumPy calls takes three times as long, and holds the GIL.

`inputs` are the fields of a `Design`. `layers` are three matrices, with their biases as last rows.
"""

import numpy as np

from tabletwin.stats.compiling import kernel

_F = np.float32
_UNIT_SCALE = _F(0.55)  # of a logistic distribution with variance 1
_MAX_SLOPE = _F(10)
_ZERO, _ONE = _F(0), _F(1)
# So many rows' hidden values stay in the cache.
_BLOCK = 256
_kernel = kernel(fastmath=True, error_model="numpy")
_part = kernel(fastmath=True, error_model="numpy", no_cpython_wrapper=True)

Arrays = tuple[np.ndarray, ...]


@_part
def _exp(x: np.float32) -> np.float32:
    """Right to six digits within 30 of zero. Unlike the C library's, it runs on vectors."""
    twos = min(max(x, _F(-30)), _F(30)) * _F(1.44269504)
    whole = np.floor(twos + _F(0.5))
    y = (twos - whole) * _F(0.69314718)
    tail = _F(1 / 6) + y * (_F(1 / 24) + y * (_F(1 / 120) + y * _F(1 / 720)))
    power = np.int32((np.int32(whole) + 127) << 23).view(np.float32)
    return power * (_ONE + y * (_ONE + y * (_F(0.5) + y * tail)))


@_part
def _raised(flags: np.ndarray, widths: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """List the flags that are up, each as its row's place among `rows` and its own number."""
    found, count, first = np.empty((len(flags) * len(rows), 2), np.uint32), 0, 0
    for group in range(len(flags)):
        for i in range(len(rows)):
            flag = flags[group, rows[i]]
            found[count, 0], found[count, 1] = i, first + flag
            count += flag < widths[group]
        first += widths[group]
    return found[:count]


@_part
def _outputs(layer: np.ndarray, below: np.ndarray) -> np.ndarray:
    """Return [output, row]. BLAS is twice as fast with a multiple of eight outputs."""
    padded = np.zeros((len(layer) - 1, -(-layer.shape[1] // 8) * 8), _F)
    for unit in range(len(padded)):
        for k in range(layer.shape[1]):
            padded[unit, k] = layer[unit, k]
    values, outputs = below @ padded, np.empty((layer.shape[1], len(below)), _F)
    for k in range(len(outputs)):
        bias = layer[-1, k]
        for i in range(len(below)):
            outputs[k, i] = values[i, k] + bias
    return outputs


@_part
def _forward(
    layers: Arrays, inputs: Arrays, line: np.ndarray, spread: np.float32, rows: np.ndarray
) -> Arrays:
    """Return what each layer took, and last the mixtures: weights, centres and 1 / scales."""
    flags, widths, all_numbers = inputs
    raised, numbers = _raised(flags, widths, rows), np.empty((len(all_numbers) + 1, len(rows)), _F)
    for i in range(len(rows)):
        numbers[-1, i] = 1
    for k in range(len(all_numbers)):
        for i in range(len(rows)):
            numbers[k, i] = all_numbers[k, rows[i]]
    # Few flags are up, so their weights are looked up and not multiplied.
    first = numbers.T @ layers[0][-len(numbers) :]
    for at in range(len(raised)):
        i, flag = raised[at, 0], raised[at, 1]
        for unit in range(first.shape[1]):
            first[i, unit] += layers[0][flag, unit]
    flat = first.ravel()
    for k in range(len(flat)):
        flat[k] = max(flat[k], _ZERO)
    second, biases = first @ layers[1][:-1], layers[1][-1]
    for i in range(len(rows)):
        for unit in range(len(biases)):
            second[i, unit] = max(second[i, unit] + biases[unit], _ZERO)
    outputs = _outputs(layers[2], second)
    count, totals = len(outputs) // 3, np.zeros(len(rows), _F)
    for k in range(count):
        for i in range(len(rows)):
            outputs[k, i] = _exp(outputs[k, i])
            totals[i] += outputs[k, i]
    for k in range(count):
        centres, steepness = outputs[count + k], outputs[2 * count + k]
        for i in range(len(rows)):
            outputs[k, i] /= totals[i]
            steepness[i] = _exp(-min(max(steepness[i], _F(-6)), _F(3))) / (_UNIT_SCALE * spread)
        for i in range(len(rows)):
            centres[i] = line[rows[i]] + spread * centres[i]
    return raised, numbers, first, second, outputs


@_kernel
def fill_mixtures(
    layers: Arrays,
    inputs: Arrays,
    line: np.ndarray,
    spread: np.float32,
    rows: np.ndarray,
    parts: np.ndarray,
    means: np.ndarray,
) -> None:
    count = parts.shape[1] // 3
    for start in range(0, len(rows), _BLOCK):
        outputs = _forward(layers, inputs, line, spread, rows[start : start + _BLOCK])[-1]
        own, own_means = parts[start:], means[start:]
        for k in range(len(outputs)):
            for i in range(outputs.shape[1]):
                own[i, k] = outputs[k, i]
        for k in range(count):
            for i in range(outputs.shape[1]):
                own_means[i] += outputs[k, i] * outputs[count + k, i]


@_kernel
def fill_below(parts: np.ndarray, rows: np.ndarray, cuts: np.ndarray, found: np.ndarray) -> None:
    count = parts.shape[1] // 3
    weights, reaches = np.empty((count, _BLOCK), _F), np.empty((count, _BLOCK), _F)
    for start in range(0, len(rows), _BLOCK):
        own, own_cuts, totals = rows[start : start + _BLOCK], cuts[start:], found[start:]
        for k in range(count):
            centre, steepness = np.uint64(count + k), np.uint64(2 * count + k)
            for i in range(len(own)):
                row = np.uint64(own[i])
                weights[k, i] = parts[row, k]
                reaches[k, i] = (parts[row, centre] - own_cuts[i]) * parts[row, steepness]
            for i in range(len(own)):
                totals[i] += weights[k, i] / (_ONE + _exp(reaches[k, i]))


@_part
def _loss_slopes(
    mixtures: np.ndarray, lows: np.ndarray, highs: np.ndarray, spread: np.float32
) -> np.ndarray:
    """The slope of the negative log-likelihood along each of the network's outputs."""
    count, size = len(mixtures) // 3, len(lows)
    slopes, totals = np.empty((3 * count, size), _F), np.zeros(size, _F)
    for k in range(count):
        weights, centres, steepness = mixtures[k], mixtures[count + k], mixtures[2 * count + k]
        masses, shifts, widenings = slopes[k], slopes[count + k], slopes[2 * count + k]
        for i in range(size):
            low = (lows[i] - centres[i]) * steepness[i]
            width = (highs[i] - lows[i]) * steepness[i] + _F(1e-12)
            above, below = _ONE / (_ONE + _exp(low)), _ONE / (_ONE + _exp(-low - width))
            inside = _ONE - _exp(-width) if width > _F(0.01) else width * (_ONE - width / _F(2))
            # As a product, the mass of a narrow interval far in a tail does not cancel to nothing.
            masses[i] = weights[i] * above * below * inside + _F(1e-30)
            shifts[i] = (above - below) * spread * steepness[i]
            widenings[i] = low * (above - below) + width * (_ONE / inside - below)
        for i in range(size):
            totals[i] += masses[i]
    for k in range(count):
        weights, masses = mixtures[k], slopes[k]
        shifts, widenings = slopes[count + k], slopes[2 * count + k]
        for i in range(size):
            blame = masses[i] / totals[i]
            masses[i] = weights[i] - blame
            shifts[i] = min(max(blame * shifts[i], -_MAX_SLOPE), _MAX_SLOPE)
            widenings[i] = min(max(blame * widenings[i], -_MAX_SLOPE), _MAX_SLOPE)
    return slopes


@_part
def _add_up(slopes: np.ndarray, biases: np.ndarray) -> None:
    biases.fill(0)
    for i in range(len(slopes)):
        for unit in range(len(biases)):
            biases[unit] += slopes[i, unit]


@_part
def _stop_at_idle_units(slopes: np.ndarray, values: np.ndarray) -> np.ndarray:
    for j in range(len(slopes)):
        for k in range(slopes.shape[1]):
            slopes[j, k] = slopes[j, k] if values[j, k] > 0 else _ZERO
    return slopes


@_kernel
def fill_gradient(
    layers: Arrays,
    inputs: Arrays,
    line: np.ndarray,
    spread: np.float32,
    rows: np.ndarray,
    intervals: np.ndarray,
    gradient: Arrays,
) -> None:
    """Of the rows' negative log-likelihood. `intervals` is [(low, high), row]."""
    raised, numbers, first, second, mixtures = _forward(layers, inputs, line, spread, rows)
    ends = np.empty((2, len(rows)), _F)
    for i in range(len(rows)):
        ends[0, i], ends[1, i] = intervals[0, rows[i]], intervals[1, rows[i]]
    turned = _loss_slopes(mixtures, ends[0], ends[1], spread).T
    np.dot(second.T, turned, gradient[2][:-1])
    _add_up(turned, gradient[2][-1])
    slopes = _stop_at_idle_units(turned @ layers[2][:-1].T, second)
    np.dot(first.T, slopes, gradient[1][:-1])
    _add_up(slopes, gradient[1][-1])
    slopes = _stop_at_idle_units(slopes @ layers[1][:-1].T, first)
    gradient[0].fill(0)
    np.dot(numbers, slopes, gradient[0][-len(numbers) :])
    for at in range(len(raised)):
        i, flag = raised[at, 0], raised[at, 1]
        for unit in range(slopes.shape[1]):
            gradient[0][flag, unit] += slopes[i, unit]


@_kernel
def take_step(vectors: np.ndarray, step: int, rate: float) -> None:
    weights, average, gradient = vectors[0], vectors[1], vectors[2]
    pulls, decays, momentum, power = vectors[3], vectors[4], vectors[5], vectors[6]
    pace, forgetting, following = _F(rate), _F(max(0.01, 1 / step)), _F(max(0.02, 4 / (step + 3)))
    for k in range(len(weights)):
        # The offset keeps an idle unit's momentum from sinking to the slow subnormal numbers.
        momentum[k] += _F(0.1) * (gradient[k] + _F(1e-20) - momentum[k])
        power[k] += forgetting * (gradient[k] * gradient[k] - power[k])
    for k in range(len(weights)):
        slope = momentum[k] / (np.sqrt(power[k]) + _F(1e-4)) + decays[k] * weights[k]
        weight, pull = weights[k] - pace * slope, pace * pulls[k]
        weights[k] = weight - min(max(weight, -pull), pull)
    for k in range(len(weights)):
        average[k] += following * (weights[k] - average[k])
