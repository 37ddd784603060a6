import numpy as np
import pytest
import reductions

from mlgrade import about, as_array, needs, probes, require, weight

PCA = "reduce_with_pca"
TRAIN, TEST = reductions.cloud()
LABELS = np.random.default_rng(0).permutation(len(TRAIN)) % 10


@pytest.fixture
def both(student, reference):
    """The student's reduction and the expected one."""
    return [reductions.reduce(code, PCA, TRAIN, TEST, 4) for code in (student, reference)]


@weight(6)
@about(f"clustering.{PCA}")
def test_pca_train(both, reference, grade):
    """reduce_with_pca projects the training split on its own first components."""
    pooled = reductions.reduce(reference, PCA, np.r_[TRAIN, TEST], TRAIN, 4).test
    mistakes = {"PCA is fitted to both splits together; fit it to the training split alone.": pooled}
    with grade.allowing_slips():
        reductions.check_components(both[0].train, both[1].train, f"train_features from {PCA}", TRAIN, mistakes)


@weight(4)
@about(f"clustering.{PCA}")
def test_pca_test(student, grade):
    """reduce_with_pca gives the test split the training split's transformation."""
    with grade.allowing_slips():
        reductions.check_test_split(reductions.reduce(student, PCA, TRAIN, TEST, 4), TRAIN, TEST, PCA)


@weight(3)
@about(f"clustering.{PCA}")
def test_variance_kept(both, grade):
    """reduce_with_pca reports the fraction of the variance that is kept."""
    with grade.allowing_slips():
        reductions.check_variance(*both, PCA)


@weight(2)
@about(f"clustering.{PCA}")
def test_compression(both, grade):
    """reduce_with_pca reports the percentage of numbers that is saved."""
    with grade.allowing_slips():
        reductions.check_compression(*both, PCA)


def dots(student, expected, grade=None):
    """The points and colours of the plot. If they are the expected points, they come in that order."""
    drawn = student.run(probes.plot, TRAIN, LABELS, picture=bool(grade))
    require(drawn, "plot_components does not return a matplotlib Figure.", hint="Return the figure, not its axes.")
    figure, png = drawn
    if grade:
        grade.show_image("Your plot of 60 made-up points", png)
    spaces = [axes for axes in figure["axes"] if axes["is_3d"]]
    hint = 'Draw all the labels on the same axes, made with projection="3d".'
    require(len(spaces) == 1, f"plot_components draws {len(spaces)} 3-D plots, not one.", hint=hint)
    groups = [(scatter["points"], scatter["colors"]) for scatter in spaces[0]["scatters"]]
    markers = [line for line in spaces[0]["lines"] if not line["joined"]]
    groups += [(line["points"], np.resize(line["color"], line["points"].shape)) for line in markers]
    count = sum(len(points) for points, _ in groups)
    require(count == len(TRAIN), f"plot_components draws {count} dots for {len(TRAIN)} points.")
    points, colours = (np.concatenate(column) for column in zip(*groups, strict=True))
    # Distance from the middle identifies a point whatever the signs and the order of the axes.
    radii = [np.linalg.norm(cloud - cloud.mean(axis=0), axis=1) for cloud in (as_array(points), expected)]
    order = np.argsort(radii[0])[np.argsort(np.argsort(radii[1]))]
    return points[order], colours[order]


@pytest.fixture
def components(reference):
    return reductions.reduce(reference, PCA, TRAIN, TEST, 3).train


@weight(2)
@about("clustering.plot_components")
def test_plot_points(student, grade, components):
    """plot_components draws the first three principal components in 3-D."""
    points, _ = dots(student, components, grade)
    is_raw = np.allclose(np.sort(points, axis=0), np.sort(TRAIN[:, :3], axis=0))
    require(not is_raw, "plot_components draws the first three features, not the principal components.")
    require(
        np.ptp(points[:, 2]) > 0, "plot_components draws every dot at the same z.", hint="Pass all three coordinates."
    )
    reductions.check_components(points, components, "the position of the dots", TRAIN)


@weight(2)
@about("clustering.plot_components")
@needs(test_plot_points)
def test_plot_colours(student, components):
    """plot_components gives each label a colour of its own."""
    _, colours = dots(student, components)
    palettes = [np.unique(colours[label == LABELS].round(3), axis=0) for label in range(10)]
    require(all(len(palette) == 1 for palette in palettes), "Dots with the same label differ in colour.")
    count = len(np.unique(np.concatenate(palettes), axis=0))
    require(count == 10, f"The number of colours is {count}, for 10 labels.")
