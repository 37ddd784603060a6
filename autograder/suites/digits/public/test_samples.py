from plots import check_grid, check_one_of_each, exhibit

from mlgrade import about, probes, weight


@weight(2)
@about("digits.plot_mnist_sample")
def test_samples_show_each_digit(student, data, grade):
    """plot_mnist_sample draws one image of each digit."""
    figures = student.run(probes.draw_small_samples)
    exhibit(grade, figures)
    with grade.allowing_slips():
        check_one_of_each(figures, data.small)


@weight(1)
@about("digits.plot_mnist_sample")
def test_samples_grid(student):
    """plot_mnist_sample arranges them in 2 rows of 5."""
    check_grid(student.run(probes.draw_small_samples, pictures=0), side=8)
