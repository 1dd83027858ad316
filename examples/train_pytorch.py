"""Trains a small network on converted CIFAR records.

usage: recordio convert cifar sample_data/cifar-10-batches-bin -o 'out/{split}.tfrecords'
       python examples/train_pytorch.py out/train.tfrecords out/test.tfrecords
"""

import sys

import torch
from torch import nn
from torch.utils.data import DataLoader

import recordio
from recordio import Dataset, Fixed, Raw

FEATURES = {"image": Raw("uint8", (32, 32, 3)), "label": Fixed("int64")}
EPOCHS = 15


def inputs(batch):
    return batch["image"].permute(0, 3, 1, 2) / 127.5 - 1


def accuracy(network, loader):
    with torch.no_grad():
        hits = sum((network(inputs(batch)).argmax(1) == batch["label"]).sum().item() for batch in loader)
    return hits / len(loader.dataset)


def main(train_path, test_path):
    torch.manual_seed(0)
    train = recordio.torch_iterable(Dataset.from_records(train_path, FEATURES).shuffle(10_000), batch_size=20)
    train_loader = DataLoader(train, batch_size=None, num_workers=2, persistent_workers=True)
    test_loader = DataLoader(recordio.torch_map(test_path, FEATURES), batch_size=256)
    network = nn.Sequential(nn.Conv2d(3, 16, 3), nn.ReLU(), nn.AdaptiveAvgPool2d(4), nn.Flatten(), nn.Linear(256, 10))
    optimiser = torch.optim.Adam(network.parameters(), lr=0.01)

    print(f"before training: test accuracy {accuracy(network, test_loader):.2f}")
    for epoch in range(EPOCHS):
        train.set_epoch(epoch)
        for batch in train_loader:
            optimiser.zero_grad()
            nn.functional.cross_entropy(network(inputs(batch)), batch["label"]).backward()
            optimiser.step()
    print(f"after {EPOCHS} epochs: test accuracy {accuracy(network, test_loader):.2f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
