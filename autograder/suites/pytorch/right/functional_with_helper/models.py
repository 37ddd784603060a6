import torch
import torch.nn.functional as F
from loops import one_pass
from torch.nn import Module, Parameter


def weights(*shape):
    return Parameter(torch.randn(shape) * 0.3 / torch.Size(shape[1:]).numel() ** 0.5)


class OneLayerNN(Module):
    def __init__(self, input_features=11):
        super().__init__()
        self.w, self.b = weights(1, input_features), Parameter(torch.zeros(1))

    def forward(self, X):
        return X @ self.w.T + self.b


class TwoLayerNN(Module):
    def __init__(self, input_features=11):
        super().__init__()
        self.w1, self.b1 = weights(24, input_features), Parameter(torch.zeros(24))
        self.w2, self.b2 = weights(1, 24), Parameter(torch.full((1,), 5.0))

    def forward(self, X):
        return F.linear(F.linear(X, self.w1, self.b1).tanh(), self.w2, self.b2)


class CNN(Module):
    def __init__(self, input_channels=1, class_num=10):
        super().__init__()
        self.kernel, self.dense = weights(24, input_channels, 3, 3), weights(class_num, 24 * 36)

    def forward(self, X):
        return F.log_softmax(F.elu(F.conv2d(X, self.kernel)).view(len(X), -1) @ self.dense.T, dim=1)


def train(model, dataloader, loss_func, optimizer, num_epoch, correct_num_func=None, print_info=True):
    epochs = [one_pass(model, dataloader, loss_func, correct_num_func, optimizer) for _ in range(num_epoch)]
    losses, accuracies = map(list, zip(*epochs, strict=True))
    return (losses, accuracies) if correct_num_func else losses


def test(model, dataloader, loss_func, correct_num_func=None):
    loss, accuracy = one_pass(model, dataloader, loss_func, correct_num_func)
    return (loss, accuracy) if correct_num_func else loss


def correct_predict_num(logit, target):
    return sum(row.index(max(row)) == label for row, label in zip(logit.tolist(), target.tolist(), strict=True))
