from models import CNN, OneLayerNN, TwoLayerNN, correct_predict_num, test, train
from torch import nn, optim
from utils import get_mnist_loader, get_wine_loader


def test_linear_nn(test_size=0.2, nn_type="one_layer"):
    train_loader, test_loader = get_wine_loader(100, test_size=test_size)
    model = OneLayerNN() if nn_type == "one_layer" else TwoLayerNN()
    train(model, train_loader, nn.MSELoss(), optim.Adam(model.parameters(), 0.03), 20, print_info=False)
    return test(model, test_loader, nn.MSELoss())


def test_cnn(test_size=0.2):
    train_loader, test_loader = get_mnist_loader(32, test_size=test_size)
    model = CNN()
    model(next(iter(train_loader))[0])
    loss = nn.CrossEntropyLoss()
    train(model, train_loader, loss, optim.AdamW(model.parameters(), 3e-3), 8, correct_predict_num)
    return test(model, test_loader, loss, correct_predict_num)[1]
