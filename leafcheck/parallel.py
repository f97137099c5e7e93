"""Work on several frames at once. OpenCV and onnxruntime release the GIL, so threads will do."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice
from typing import TypeVar

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

_MOST_WORKERS = 4  # beyond it the Python between library calls is the limit


def map_ahead(
    work: Callable[[Item], Outcome],
    items: Iterable[Item],
    alone: Callable[[Item], bool] = lambda _: False,
) -> Iterator[Outcome]:
    """`map`, with a few items in flight. An item that is `alone` has the memory to itself."""
    rest = iter(items)
    first = list(islice(rest, 2))
    workers = min(os.cpu_count() or 1, _MOST_WORKERS)
    if len(first) < 2 or workers == 1:
        yield from map(work, chain(first, rest))
        return
    pending: deque[Future[Outcome]] = deque()
    with ThreadPoolExecutor(workers) as pool:
        try:
            for item in chain(first, rest):
                by_itself = alone(item)
                while pending and (by_itself or len(pending) > 3 * workers):
                    yield pending.popleft().result()
                if by_itself:
                    yield work(item)
                else:
                    pending.append(pool.submit(work, item))
            while pending:
                yield pending.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)
