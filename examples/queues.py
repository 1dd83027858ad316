"""TensorFlow 1's input pipeline by hand: file names → readers → a queue of examples → batches."""

from pathlib import Path

import numpy as np

from recordio import Coordinator, FIFOQueue, OutOfRangeError, QueueRunner, RandomShuffleQueue

CIFAR = Path(__file__).parent.parent / "sample_data" / "cifar-10-batches-bin"

file_names = FIFOQueue(capacity=32)
file_names.enqueue_many(sorted(CIFAR.glob("data_batch_*.bin")))
file_names.close()
examples = RandomShuffleQueue(capacity=50, min_after_dequeue=20, seed=0)


def read_one_file():
    # Once the names run out, dequeue raises OutOfRangeError, which ends this reader.
    rows = np.fromfile(file_names.dequeue(), np.uint8).reshape(-1, 3073)
    examples.enqueue_many((row[1:].reshape(3, 32, 32).transpose(1, 2, 0), row[0]) for row in rows)


coordinator = Coordinator()
threads = QueueRunner(examples, [read_one_file] * 2).create_threads(coordinator, start=True)
try:
    while not coordinator.should_stop():
        images, labels = map(np.stack, zip(*examples.dequeue_up_to(32), strict=True))
        print(images.shape, labels.shape)
except OutOfRangeError:
    print("done")
finally:
    coordinator.request_stop()
    coordinator.join(threads)
