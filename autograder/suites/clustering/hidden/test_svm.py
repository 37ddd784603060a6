from mlgrade import about, accuracy, needs, time_limit, weight


@weight(2)
@about("clustering.fit_svm")
@needs("test_svm_separates")
@time_limit(60)
def test_svm_accuracy(student, grade, reduced):
    """The SVM classifies the test images from 40 dimensions."""
    svm = student.clustering.fit_svm(reduced.train_features, reduced.train_labels)
    # No data has a published target. The margin leaves room for any usual C, loss and multi-class scheme.
    grade.at_least(accuracy(svm.predict(reduced.test_features), reduced.test_labels), name="test accuracy", margin=0.15)
