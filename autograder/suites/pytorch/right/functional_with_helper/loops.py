import torch


def one_pass(model, dataloader, loss_func, correct_num_func, optimizer=None):
    model.train(optimizer is not None)
    batches = []
    with torch.set_grad_enabled(optimizer is not None):
        for X, Y in dataloader:
            output = model(X)
            batches.append((loss_func(output, Y).item() * len(Y), correct_num_func and correct_num_func(output, Y)))
            if optimizer:
                loss_func(output, Y).backward()
                optimizer.step()
                model.zero_grad()
    size = len(dataloader.dataset)
    return sum(loss for loss, _ in batches) / size, sum(count or 0 for _, count in batches) / size
