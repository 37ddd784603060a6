from cases import check_steps, check_test_loss, check_train_losses, regression

from mlgrade import about, needs, weight


@weight(0.5)
@about("models.train")
@needs("test_train_steps", "test_train_losses")
def test_train_other_settings(student, grade):
    """train follows the loader, optimizer and number of epochs that it is given."""
    for check in (check_steps, check_train_losses):
        check(student, grade, regression(rows=13, batch_size=6, seed=20), epochs=5, momentum=0.5)


@weight(0.5)
@about("models.test")
@needs("test_test_loss")
def test_test_other_settings(student, grade):
    """test is right for any batch size."""
    for batch_size in (6, 2):
        check_test_loss(student, grade, regression(rows=13, batch_size=batch_size, seed=30))
