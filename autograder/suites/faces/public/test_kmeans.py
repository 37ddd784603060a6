import numpy as np
from mixtures import SECONDS, clusters, kmeans_call

from mlgrade import about, assert_close, assert_never_falls, describe, needs, probes, require, time_limit, weight


@weight(1)
@about("mogEM.mogEM")
def test_start_is_called(workers):
    """mogEM runs KMeans on its samples."""
    x, _ = clusters(7)
    hint = "Run it on the samples that mogEM is given."
    assert_close(kmeans_call(workers, x, 7)["x"], x, "the data that KMeans gets", hint=hint)


@weight(1)
@about("mogEM.mogEM")
@needs(test_start_is_called)
def test_start_is_used(workers, student):
    """mogEM starts its means from what KMeans returns."""
    x, means = clusters(7)
    start = student.run(probes.starting_means, x, means, kmeans_call(workers, x, 7)["switch"])
    assert_close(start, means, "the start of mu", hint="KMeans is called, but EM does not start from its result.")


@weight(1)
@about("mogEM.mogEM")
@needs(test_start_is_called)
def test_start_takes_five_iterations(workers):
    """KMeans runs for 5 iterations."""
    x, _ = clusters(7)
    assert_close(kmeans_call(workers, x, 7)["iters"], 5, "the number of iterations of KMeans")


@weight(1)
@about("mogEM.mogEM")
@needs(test_start_is_called)
def test_start_for_any_size(workers):
    """The k-means start works for any number of components."""
    for components in (2, 12):
        asked = kmeans_call(workers, clusters(components)[0], components)["K"]
        problem = "KMeans is asked for another number of means than mogEM is."
        detail = f"Got {describe(asked)} when K is {components}."
        require(np.array_equal(asked, components), problem, hint="Pass K on as it is.", detail=detail)


@weight(1)
@about("mogEM.mogEM")
@needs(test_start_is_called)
@time_limit(SECONDS)
def test_likelihood_rises(workers, student, data, grade):
    """From the k-means start, the log-likelihood of the faces rises and never falls."""
    faces = data.train.images[:200].T / 255
    curve = student.run(probes.log_likelihoods, faces, 7, 8, kmeans_call(workers, faces, 7)["switch"])
    hint = "No step of EM can lower it. Did you change the given E or M step?"
    assert_never_falls(curve, "the log-likelihood", hint=hint)
    grade.show_curve("Log-likelihood", curve)
    require(np.ptp(curve) > 0, "The log-likelihood never changes.", hint="Did you change the given M step?")
