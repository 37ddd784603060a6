"""Mixtures of Gaussians with diagonal covariances, trained by EM. Columns are samples."""

import matplotlib.pyplot as plt
import numpy as np
from kmeans import KMeans, ShowMeans
from util import LoadData, LoadDataQ4


def logJoint(p: np.ndarray, mu: np.ndarray, vary: np.ndarray, x: np.ndarray) -> np.ndarray:
    """log p(component k, sample n) as a [K, N] array."""
    # (x - mu)^2 / vary, multiplied out so that no [D, K, N] array is needed.
    distances = (1 / vary).T @ x**2 - 2 * (mu / vary).T @ x + np.sum(mu**2 / vary, axis=0)[:, None]
    log_normalisers = np.sum(np.log(2 * np.pi * vary), axis=0)[:, None]
    log_joint: np.ndarray = np.log(p) - 0.5 * (log_normalisers + distances)
    return log_joint


def mogLogLikelihood(p: np.ndarray, mu: np.ndarray, vary: np.ndarray, x: np.ndarray) -> np.ndarray:
    """The log-likelihood [N] of each column of x [D, N] under a mixture from mogEM."""
    log_likelihood: np.ndarray = np.logaddexp.reduce(logJoint(p, mu, vary, x), axis=0)
    return log_likelihood


def mogEM(
    x: np.ndarray, K: int, iters: int, randConst: float = 1, minVary: float = 0, useKMeans: bool = True
) -> tuple[np.ndarray, ...]:
    """Fit K Gaussians to the columns of x [D, N] with `iters` steps of EM.

    A larger randConst makes the random start more even. No variance falls below minVary.
    Returns the mixing proportions p [K, 1], the means mu [D, K], the variances vary [D, K],
    and logLikelihood [iters, 1], the total over the samples before each M step.
    """
    p = randConst + np.random.rand(K, 1)
    p /= p.sum()
    variance = x.var(axis=1, keepdims=True)
    vary = np.maximum(np.tile(2 * variance, K), minVary)
    if useKMeans:
        # BEGIN SOLUTION: start mu from 5 iterations of KMeans
        mu = KMeans(x, K, 5)
        # END SOLUTION
    else:
        mu = x.mean(axis=1, keepdims=True) + np.random.randn(len(x), K) * np.sqrt(variance) / randConst

    logLikelihood = np.zeros((iters, 1))
    for step in range(iters):
        # E step: how responsible each component is for each sample.
        log_joint = logJoint(p, mu, vary, x)
        log_marginal = np.logaddexp.reduce(log_joint, axis=0)
        logLikelihood[step] = log_marginal.sum()
        responsibility = np.exp(log_joint - log_marginal)

        # M step. The floor keeps a component that has lost all its samples from dividing by zero.
        counts = np.maximum(responsibility.sum(axis=1), 1e-300)
        p = counts[:, None] / x.shape[1]
        mu = x @ responsibility.T / counts
        vary = np.maximum(x**2 @ responsibility.T / counts - mu**2, minVary)
    return p, mu, vary, logLikelihood


def plotLogLikelihoods(curves: dict[str, np.ndarray]) -> None:
    """Draw training curves from mogEM, by label."""
    plt.figure("log-likelihood", clear=True, layout="constrained")
    for label, curve in curves.items():
        plt.plot(np.arange(1, len(curve) + 1), curve, "o-", label=label)
    plt.xlabel("EM iteration")
    plt.ylabel("Log-likelihood of the training set")
    plt.legend()


def q2(randConst: float = 1.0) -> None:
    """4.2: train 7 components from the random start, and draw them."""
    faces = LoadData("../toronto_face.npz")[0]
    p, mu, vary, curve = mogEM(faces, K=7, iters=10, randConst=randConst, minVary=0.01, useKMeans=False)
    plotLogLikelihoods({f"random start, randConst {randConst}": curve})
    for number, (name, images) in enumerate((("means", mu), ("variances", vary)), start=10):
        ShowMeans(images, number)
        plt.suptitle(name.capitalize())
        plt.gcf().set_label(name)
    plt.figure("proportions", clear=True, layout="constrained")
    plt.bar_label(plt.bar(np.arange(1, len(p) + 1), p.ravel()), fmt="%.3f")
    plt.xlabel("Component")
    plt.ylabel("Mixing proportion")


def q3(randConst: float = 1.0) -> None:
    """4.3: draw the training curves from the random start and from the k-means start."""
    faces = LoadData("../toronto_face.npz")[0]
    curves = {}
    for label, useKMeans in (("random start", False), ("k-means start", True)):
        *_, curves[label] = mogEM(faces, K=7, iters=10, randConst=randConst, minVary=0.01, useKMeans=useKMeans)
    plotLogLikelihoods(curves)


def q4(randConst: float = 1.0) -> None:
    """4.4: tell anger from happiness with one mixture for each, and draw the error rates.

    An error rate is the fraction of one split's faces, angry and happy together, that get the wrong class.
    The autograder reads the three plotted curves, so keep their labels.
    """
    iters = 10
    minVary = 0.01
    numComponents = np.array([7, 14, 21, 28, 35])
    errorTrain = np.zeros(len(numComponents))
    errorValidation = np.zeros(len(numComponents))
    errorTest = np.zeros(len(numComponents))

    data = LoadDataQ4("../toronto_face.npz")
    class_sizes = np.array([data["x_train_anger"].shape[1], data["x_train_happy"].shape[1]])
    # log p(d), for d = anger and d = happy.
    log_likelihood_class = np.log(class_sizes / class_sizes.sum())

    for t, K in enumerate(numComponents):
        # BEGIN SOLUTION: train a mixture of K components per class, and fill in entry t of the error rates
        anger = mogEM(data["x_train_anger"], K, iters, randConst, minVary)
        happy = mogEM(data["x_train_happy"], K, iters, randConst, minVary)
        for split, errors in (("train", errorTrain), ("valid", errorValidation), ("test", errorTest)):
            x = np.hstack([data[f"x_{split}_anger"], data[f"x_{split}_happy"]])
            y = np.hstack([data[f"y_{split}_anger"], data[f"y_{split}_happy"]])
            # Bayes' theorem. p(x) is the same for both classes, so it cannot change the winner.
            log_posteriors = [
                mogLogLikelihood(p, mu, vary, x) + log_prior
                for (p, mu, vary, _), log_prior in zip((anger, happy), log_likelihood_class, strict=True)
            ]
            errors[t] = np.mean(np.argmax(log_posteriors, axis=0) != y)
        # END SOLUTION

    plt.figure("rates", clear=True, layout="constrained")
    plt.plot(numComponents, errorTrain, "o-", label="Training")
    plt.plot(numComponents, errorValidation, "o-", label="Validation")
    plt.plot(numComponents, errorTest, "o-", label="Testing")
    plt.xticks(numComponents)
    plt.xlabel("Components per class")
    plt.ylabel("Error rate")
    plt.legend()


if __name__ == "__main__":
    q2()
    q4()
    plt.show()
