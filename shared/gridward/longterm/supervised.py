"""The paper's rivals that need insecure data. Each reads a window's last frame."""

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

from gridward.arrays import Bools, Floats, Singles
from gridward.longterm.comparison import DetectorMethod
from gridward.longterm.dataset import Dataset, Split
from gridward.longterm.features import Scaler
from gridward.longterm.scores import Scores

INSECURE_SHARE = 0.15
_SECURE_SLACK_COST = 20.0


def supervised_scores(method: DetectorMethod, dataset: Dataset, seed: int) -> Scores:
    """Trained with 15% insecure windows, and judged at the classifier's own boundary."""
    training, test = dataset.split(Split.TRAINING), dataset.split(Split.TEST)
    secure, insecure = np.flatnonzero(~training.insecure), np.flatnonzero(training.insecure)
    count = round(len(secure) * INSECURE_SHARE / (1 - INSECURE_SHARE))
    kept = training.take(
        np.concatenate([secure, np.random.default_rng(seed).permutation(insecure)[:count]])
    )
    scaler = Scaler.fit(kept.windows)
    inputs, tested = scaler(kept.windows)[:, -1], scaler(test.windows)[:, -1]
    if method is DetectorMethod.OS_SVM:
        return Scores.of(_one_sided_svm(inputs, kept.insecure, tested), 0.0, test.insecure)
    kind = DecisionTreeClassifier if method is DetectorMethod.CSDT else RandomForestClassifier
    # "balanced" is equation 18, and "log_loss" equation 19.
    trees = kind(criterion="log_loss", class_weight="balanced", random_state=seed % 2**32)
    return Scores.of(
        trees.fit(inputs, kept.insecure).predict_proba(tested)[:, 1], 0.5, test.insecure
    )


def _one_sided_svm(inputs: Singles, insecure: Bools, tested: Singles) -> Floats:
    """Equation 17's bound on the secure slacks, as a high cost and then a shift of the boundary."""
    machine = LinearSVC(class_weight={False: _SECURE_SLACK_COST, True: 1.0}, dual=False)
    worst_secure = machine.fit(inputs, insecure).decision_function(inputs[~insecure]).max()
    return np.asarray(machine.decision_function(tested) - max(worst_secure, 0.0), float)
