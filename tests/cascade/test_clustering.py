from dataclasses import replace

import numpy as np
import pytest

from gridward.cascade.chains import Chains, Layers
from gridward.cascade.clustering import cluster
from gridward.errors import InvalidInputError, WrongStateError
from tests.support.cascades import small_study


def study_with(points):
    """Chains of three layers. The second loses most, and has a point's first three coordinates."""
    count, (layer_mw, offset_pu, shift, final_mw) = len(points), np.transpose(points)
    rest_mw, other = (final_mw - layer_mw) / 2, np.full(count, 99.0)
    columns = [(rest_mw, layer_mw), (other, offset_pu), (other, shift), (other, other)]
    layers = Layers(*(np.column_stack([side, middle, side]).ravel() for side, middle in columns))
    chains = small_study().chains.part(0, count)
    outcomes = replace(chains.outcomes, loss_mw=final_mw, layer_count=np.full(count, 3, np.uint8))
    return replace(small_study(), chains=Chains(outcomes, layers, chains.losses))


def test_planted_clusters_are_found_beyond_the_sample():
    centres = np.array([[200, 0.1, 5, 300], [900, 0.1, 50, 1500], [2000, 1.0, 20, 4000]])
    sizes = [1500, 900, 300]
    points = np.repeat(centres, sizes, axis=0) * np.random.default_rng(0).normal(1, 0.02, (2700, 4))
    found = cluster(study_with(np.vstack([np.zeros((100, 4)), points])))
    assert [it.chains for it in found.clusters] == sizes
    means = [list(vars(it).values())[1:5] for it in found.clusters]
    np.testing.assert_allclose(means, centres, rtol=0.01)
    assert (found.chains_by_worst_layer, found.share_above_0_8) == ((0, 2700), 1)


def test_a_real_study_falls_into_the_clusters_asked_for():
    study = small_study()
    found = cluster(study, 5)
    finals_mw, sizes = np.transpose([(it.final_loss_mw, it.chains) for it in found.clusters])
    assert len(finals_mw) == 5
    assert (np.diff(finals_mw) > 0).all()
    assert sizes.sum() == 3000 - study.summary.risk.chains_by_class["A"]
    assert finals_mw @ sizes == pytest.approx(study.chains.outcomes.loss_mw.sum())
    assert found.share_above_0_6 == np.mean(found.sample[:, 3] >= 0.6)
    assert cluster(study, 5).clusters == found.clusters


@pytest.mark.parametrize("points", [[[0, 0, 0, 0]] * 3, [[5, 0, 1, 5], [9, 0, 1, 9]] * 10])
def test_too_few_different_chains_are_refused(points):
    with pytest.raises(WrongStateError, match="too few to cluster"):
        cluster(study_with(np.array(points, float)))


def test_one_cluster_is_refused():
    with pytest.raises(InvalidInputError, match="count must be between"):
        cluster(small_study(), 1)
