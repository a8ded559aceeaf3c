"""How well each curve explains the readings.

Every reading is trusted less the further it is from the target (the curve's misfit), and may be
an outlier, whose likelihood is the same for all curves.
"""

import math

import numpy as np

from dialin.compiled import vector_rule
from dialin.ground.arrays import Floats
from dialin.seeking.curves import LOGS, MISFIT, NOISE, Curves, Model, respond
from dialin.seeking.singles import ONE, ZERO, Single, Singles, rough_exp, rough_log

LOGIT_UNIT = 0.35
"""The log-odds in one unit of response, for pass/fail outcomes."""

NUMBER, SIDE, COUNT = 0.0, 1.0, 2.0
POINT_COLUMNS = 6
"""A point is a row: kind, position, its likelihood as an outlier, then three values by kind.

- NUMBER: the response, the same on the log scale, and the Jacobian between the two.
- SIDE: only that the response was above (+1) or below (-1) the second value.
- COUNT: successes, trials, and the highest log-likelihood that any rate gives them.
"""


@vector_rule
def _number(point: Floats, model: Model, shapes: Singles, values: Singles) -> None:
    """Student's t with 31 degrees of freedom: all but normal, and free of exponentials."""
    raw, logged, jacobian = Single(point[3]), Single(point[4]), Single(point[5])
    # The mean of a logarithm lies below the logarithm of the mean, which is what is sought.
    bias = Single(0.5 * model.relative)
    # Far from the root a curve may be wrong in all but its sign, which still guides a bisection.
    sign_only = Single(4 * point[2])
    for i in range(len(values)):
        response, noise, logs = values[i], shapes[NOISE, i], shapes[LOGS, i] > ZERO
        error = (logged + bias * noise if logs else raw) - response
        variance = Single(31) * (noise + shapes[MISFIT, i] * response * response)
        total = variance + error * error
        inverse = ONE / (variance * total)
        density = variance * variance * inverse
        density = density if density > Single(0.1) else Single(0.1)
        for _ in range(4):
            density *= density
        peak = Single(2.2) * Single(math.sqrt(total * inverse))
        far = (response * raw > ZERO) & (response * response > Single(25) * (noise + ONE))
        values[i] = density * peak * (jacobian if logs else ONE) + (sign_only if far else ZERO)


@vector_rule
def _side(point: Floats, shapes: Singles, values: Singles) -> None:
    sharpness, threshold = Single(1.7 * point[3]), Single(point[4])
    for i in range(len(values)):
        shortfall = (threshold - values[i]) / Single(math.sqrt(shapes[NOISE, i]))
        values[i] = ONE / (ONE + rough_exp(sharpness * shortfall))


@vector_rule
def _rates(model: Model, response: Single) -> tuple[Single, Single]:
    """Return the chances of passing and of failing."""
    odds = rough_exp(Single(model.log_odds) + Single(LOGIT_UNIT) * response)
    failing = Single(1 - model.guess - model.lapse) / (ONE + odds)
    return Single(model.guess) + odds * failing, Single(model.lapse) + failing


@vector_rule
def _count(point: Floats, model: Model, shapes: Singles, values: Singles) -> None:
    """Binomial, widened by misfit and by noise between batches as in quasi-likelihood."""
    successes, trials, best = point[3], point[4], point[5]
    if trials == 1:
        for i in range(len(values)):
            passing, failing = _rates(model, values[i])
            values[i] = passing if successes else failing
        return
    information = LOGIT_UNIT**2 * successes * (trials - successes) / trials
    for i in range(len(values)):
        passing, failing = _rates(model, values[i])
        rate = np.float64(passing) / (np.float64(passing) + failing)
        fit = successes * math.log(rate) + (trials - successes) * math.log(1 - rate)
        width = 1 + information * (shapes[NOISE, i] / 32 + shapes[MISFIT, i] * values[i] ** 2)
        values[i] = rough_exp(Single((fit - best) / width)) / math.sqrt(width)


@vector_rule
def score(points: Floats, model: Model, curves: Curves, values: Singles, scores: Floats) -> None:
    """Fill in each curve's log-likelihood. `values` is scratch: responses, then likelihoods."""
    for i in range(len(scores)):
        scores[i] = 0.0
    for index in range(len(points)):
        point = points[index]
        respond(curves, model.origin, point[1], values)
        if point[0] == NUMBER:
            _number(point, model, curves.shapes, values)
        elif point[0] == SIDE:
            _side(point, curves.shapes, values)
        else:
            _count(point, model, curves.shapes, values)
        outlier = Single(point[2])
        for i in range(len(scores)):
            values[i] = rough_log(outlier + values[i])
        for i in range(len(scores)):
            scores[i] += values[i]
