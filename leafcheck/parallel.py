"""Work on several frames at once. OpenCV and onnxruntime release the GIL, so threads will do."""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import ContextVar
from itertools import chain, islice
from typing import TypeVar

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

_AHEAD = 3  # items in flight for each worker, so that none waits while results are handed on
_is_worker = ContextVar("is_worker", default=False)


def usable_cores() -> int:
    """The cores that this process may run on, which `taskset` or a container can narrow."""
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def has_the_cores() -> bool:
    """False inside `map_ahead`, where each of the other cores has an item of its own."""
    return not _is_worker.get()


def map_ahead(
    work: Callable[[Item], Outcome],
    items: Iterable[Item],
    memory_share: Callable[[Item], float] = lambda _: 0,
) -> Iterator[Outcome]:
    """`map` on every core. The items in flight have a `memory_share` of at most 1 between them,
    and one that needs more runs alone."""
    rest = iter(items)
    first = list(islice(rest, 2))
    workers = usable_cores()
    if len(first) < 2 or workers == 1:
        yield from map(work, chain(first, rest))
        return
    pending: deque[tuple[Future[Outcome], float]] = deque()
    with ThreadPoolExecutor(workers, initializer=_is_worker.set, initargs=(True,)) as pool:
        try:
            for item in chain(first, rest):
                share = memory_share(item)
                while pending and (
                    len(pending) > _AHEAD * workers or share + sum(one for _, one in pending) > 1
                ):
                    yield pending.popleft()[0].result()
                if share > 1:  # on this thread, whose memory the next one can use again
                    yield work(item)
                else:
                    pending.append((pool.submit(work, item), share))
            while pending:
                yield pending.popleft()[0].result()
        finally:
            pool.shutdown(cancel_futures=True)
