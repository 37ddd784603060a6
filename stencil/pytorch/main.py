"""Trains and tests the three models. The autograder calls these functions, so your hyperparameters count."""

import random

import numpy as np
import torch
from models import CNN, OneLayerNN, TwoLayerNN, correct_predict_num, test, train
from utils import (
    get_mnist_loader,
    get_wine_loader,
    visualize_accuracy,
    visualize_confusion_matrix,
    visualize_image,
    visualize_loss,
    visualize_misclassified_image,
)

SHOW_PLOTS = False  # True draws the plots for your report


def test_linear_nn(test_size: float = 0.2, nn_type: str = "one_layer") -> float:
    """Train a 'one_layer' or a 'two_layer' network on the wine; return its mean squared error on the test set."""
    # TODO: set batch_size, num_epoch and learning_rate for the wine
    raise NotImplementedError("TODO: set batch_size, num_epoch and learning_rate for the wine")

    dataloader_train, dataloader_test = get_wine_loader(batch_size=batch_size, test_size=test_size)
    model = {"one_layer": OneLayerNN, "two_layer": TwoLayerNN}[nn_type](input_features=11)

    # TODO: create the optimizer and the loss_func for the wine
    raise NotImplementedError("TODO: create the optimizer and the loss_func for the wine")

    losses = train(model, dataloader_train, loss_func, optimizer, num_epoch)
    loss_test: float = test(model, dataloader_test, loss_func)
    print(f"{nn_type}: test loss {loss_test:.4f}")
    if SHOW_PLOTS:
        visualize_loss(losses)
    return loss_test


def test_cnn(test_size: float = 0.2) -> float:
    """Train the CNN on the digits; return its accuracy on the test set, as a fraction."""
    shuffle_train_label = False  # True for the report's experiment; set it back before you hand in

    # TODO: set batch_size, num_epoch and learning_rate for the digits
    raise NotImplementedError("TODO: set batch_size, num_epoch and learning_rate for the digits")

    dataloader_train, dataloader_test = get_mnist_loader(
        batch_size=batch_size, test_size=test_size, shuffle_train_label=shuffle_train_label
    )
    model = CNN(input_channels=1, class_num=10)

    # TODO: create the optimizer and the loss_func for the digits
    raise NotImplementedError("TODO: create the optimizer and the loss_func for the digits")

    losses, accuracies = train(model, dataloader_train, loss_func, optimizer, num_epoch, correct_predict_num)
    loss_test, accuracy_test = test(model, dataloader_test, loss_func, correct_predict_num)
    print(f"CNN: test loss {loss_test:.4f}, test accuracy {accuracy_test:.2%}")
    if SHOW_PLOTS:
        visualize_loss(losses)
        visualize_accuracy(accuracies)
        visualize_image(model, dataloader_test)
        visualize_misclassified_image(model, dataloader_test)
        visualize_confusion_matrix(model, dataloader_test)
    return float(accuracy_test)


def set_seeds(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)
    torch.manual_seed(seed)


def main() -> None:
    """The same seeds and order as the autograder's first attempt. Comment out what you have not written yet."""
    set_seeds(0)
    test_linear_nn(nn_type="one_layer")
    test_linear_nn(nn_type="two_layer")
    set_seeds(0)
    test_cnn()


if __name__ == "__main__":
    main()
