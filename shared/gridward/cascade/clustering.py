"""Clusters of the chains that lose load, by their highest-loss layer and their final loss."""

import numpy as np
from scipy.cluster import hierarchy
from sklearn.cluster import KMeans
from sklearn.metrics import silhouette_samples
from threadpoolctl import threadpool_limits

from gridward.arrays import Floats, Ints
from gridward.cascade.chains import Chains
from gridward.cascade.findings import Cluster, Clustering
from gridward.cascade.results import Study
from gridward.errors import WrongStateError, require_between
from gridward.interruption import checkpoint

FINAL_LOSS_SCALE_MW = 1000.0
_SAMPLE_SIZE = 2000  # the agglomerative start and the silhouettes are quadratic
_COUNTS_TRIED = range(2, 9)
_RESTARTS = 5


def cluster(study: Study, count: int | None = None) -> Clustering:
    """K-means from Ward's clusters, whose best silhouette gives the count unless it is given."""
    if count is not None:
        require_between("count", count, 2, 50)
    raw, worst_layer = _points(study.chains)
    rng = np.random.default_rng(study.spec.seed)
    sample = rng.permutation(len(raw))[:_SAMPLE_SIZE]
    distinct = len(np.unique(raw[sample].round(3), axis=0))
    if distinct <= (count or 2):
        raise WrongStateError(f"only {distinct} different chains lose load: too few to cluster")
    # The paper scales the layer's three to [0, 1], and lets the final loss weigh more.
    scale = np.append(np.ptp(raw[:, :3], axis=0), FINAL_LOSS_SCALE_MW)
    points = (raw - raw.min(axis=0)) / np.where(scale > 0, scale, 1.0)
    counts = [count] if count else [it for it in _COUNTS_TRIED if it < distinct]
    with threadpool_limits(1):  # so that sums, and so the result, do not depend on the cores
        labels = _k_means(points, points[sample], _ward_start(points[sample], counts))
        silhouettes = silhouette_samples(points[sample], labels[sample])
    return Clustering(
        clusters=tuple(
            _describe(raw[labels == label], silhouettes[labels[sample] == label])
            for label in range(labels.max() + 1)
        ),
        chains_by_worst_layer=tuple(np.bincount(worst_layer).tolist()),
        silhouette=float(silhouettes.mean()),
        share_above_0_6=float(np.mean(silhouettes >= 0.6)),
        share_above_0_8=float(np.mean(silhouettes >= 0.8)),
        sample=np.column_stack([raw[sample][:, [0, 3]], labels[sample], silhouettes]),
    )


def _describe(members: Floats, silhouettes: Floats) -> Cluster:
    layer_mw, offset_pu, shift, final_mw = members.mean(axis=0).tolist()
    silhouette = float(silhouettes.sum() / max(len(silhouettes), 1))
    return Cluster(len(members), layer_mw, offset_pu, shift, final_mw, silhouette)


def _points(chains: Chains) -> tuple[Floats, Ints]:
    """For each chain that loses load: its four coordinates, and its highest-loss layer from 0."""
    layers, starts = chains.layers, chains.layer_starts[:-1]
    highest_mw = np.repeat(
        np.maximum.reduceat(layers.load_loss_mw, starts), chains.outcomes.layer_count
    )
    candidates, lossy = (
        np.flatnonzero(layers.load_loss_mw == highest_mw),
        chains.outcomes.loss_mw > 0,
    )
    worst = candidates[np.searchsorted(candidates, starts[lossy])]
    columns = [
        it[worst] for it in (layers.load_loss_mw, layers.voltage_offset_pu, layers.flow_shift)
    ]
    return np.column_stack([*columns, chains.outcomes.loss_mw[lossy]]), worst - starts[lossy]


def _ward_start(sample: Floats, counts: list[int]) -> Floats:
    tree = hierarchy.ward(sample)
    cuts = [hierarchy.fcluster(tree, count, "maxclust") for count in counts]
    best = max(cuts, key=lambda labels: silhouette_samples(sample, labels).mean())
    return np.array([sample[best == label].mean(axis=0) for label in np.unique(best)])


def _k_means(points: Floats, sample: Floats, start: Floats) -> Ints:
    """The best of several starts on the sample goes on to all points. Labels rise with the loss."""
    fits = [KMeans(len(start), init=start), KMeans(len(start), n_init=_RESTARTS, random_state=0)]
    best = min((fit.fit(sample) for fit in fits), key=lambda fit: fit.inertia_)
    checkpoint()
    final = KMeans(len(start), init=best.cluster_centers_).fit(points)
    return np.asarray(
        np.argsort(np.argsort(final.cluster_centers_[:, -1]))[final.labels_], np.int64
    )
