from plots import check_grid, check_one_of_each, exhibit

from mlgrade import about, probes, weight


@weight(1)
@about("digits.plot_mnist_sample_high_res")
def test_mnist_samples(student, data, grade):
    """plot_mnist_sample_high_res draws one image of each digit, in 2 rows of 5."""
    figures = student.run(probes.draw_mnist_samples, *data.train)
    exhibit(grade, figures)
    with grade.allowing_slips():
        check_one_of_each(figures, data.train)
    with grade.allowing_slips(0.75):
        check_grid(figures, side=28)
