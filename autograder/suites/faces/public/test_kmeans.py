import numpy as np
from mixtures import SECONDS, check_kmeans_start, clusters, kmeans_call

from mlgrade import about, assert_close, assert_never_falls, needs, probes, require, time_limit, weight


@weight(2)
@about("mogEM.mogEM")
def test_start_is_used(workers):
    """mogEM starts its means from KMeans."""
    check_kmeans_start(workers, components=7)


@weight(1)
@about("mogEM.mogEM")
@needs(test_start_is_used)
def test_start_takes_five_iterations(workers):
    """KMeans runs for 5 iterations."""
    x, _ = clusters(7)
    assert_close(kmeans_call(workers, x, 7)["iters"], 5, "the number of iterations of KMeans")


@weight(1)
@about("mogEM.mogEM")
@needs(test_start_is_used)
def test_start_for_any_size(workers):
    """The k-means start works for any number of components."""
    for components in (2, 12):
        check_kmeans_start(workers, components)


@weight(1)
@about("mogEM.mogEM")
@needs(test_start_is_used)
@time_limit(SECONDS)
def test_likelihood_rises(workers, student, data, grade):
    """From the k-means start, the log-likelihood of the faces rises and never falls."""
    faces = data.train.images[:200].T / 255
    curve = student.run(probes.log_likelihoods, faces, 7, 8, kmeans_call(workers, faces, 7)["switch"])
    hint = "No step of EM can lower it. Did you change the given E or M step?"
    assert_never_falls(curve, "the log-likelihood", hint=hint)
    grade.show_curve("Log-likelihood", curve)
    require(np.ptp(curve) > 0, "The log-likelihood never changes.", hint="Did you change the given M step?")
