import numpy as np
import torch
import torch.nn as nn


class OneLayerNN(nn.Module):
    def __init__(self, input_features=11):
        super().__init__()
        self.net = nn.Sequential(nn.Linear(input_features, 1))

    def forward(self, X):
        return self.net(X)


class TwoLayerNN(nn.Module):
    def __init__(self, input_features=11, hidden=10):
        super().__init__()
        self.net = nn.Sequential(nn.Linear(input_features, hidden), nn.LeakyReLU(), nn.Linear(hidden, 1))

    def forward(self, X):
        return self.net(X)


class CNN(nn.Module):
    def __init__(self, input_channels=1, class_num=10, dropout=0.2):
        super().__init__()
        self.net = nn.Sequential(
            nn.Conv2d(input_channels, 12, 3, padding=1),
            nn.BatchNorm2d(12),
            nn.LeakyReLU(),
            nn.MaxPool2d(2),
            nn.Flatten(),
            nn.Dropout(dropout),
            nn.LazyLinear(48),
            nn.Tanh(),
            nn.Linear(48, class_num),
        )

    def forward(self, X):
        return self.net(X)


def train(model, dataloader, loss_func, optimizer, num_epoch, correct_num_func=None, print_info=True):
    model.train()
    history = np.zeros((num_epoch, 2))
    for epoch in range(num_epoch):
        for X, Y in dataloader:
            output = model.forward(X)
            loss = loss_func(output, Y)
            optimizer.zero_grad(set_to_none=False)
            loss.backward()
            optimizer.step()
            history[epoch] += loss.item() * X.shape[0], correct_num_func(output, Y) if correct_num_func else 0
    losses, accuracies = (history / len(dataloader.dataset)).T.tolist()
    if correct_num_func is None:
        return losses
    return losses, accuracies


@torch.inference_mode()
def test(model, dataloader, loss_func, correct_num_func=None):
    model.train(False)
    outputs = torch.cat([model.forward(X) for X, _ in dataloader])
    labels = torch.cat([Y for _, Y in dataloader])
    loss = loss_func(outputs, labels).item()
    if correct_num_func is None:
        return loss
    return loss, correct_num_func(outputs, labels) / len(labels)


def correct_predict_num(logit, target):
    return torch.eq(torch.max(logit, 1)[1], target).float().sum().item()
