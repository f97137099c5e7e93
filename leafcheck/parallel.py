"""Work on several frames at once. OpenCV and onnxruntime release the GIL, so threads will do."""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from itertools import chain, islice
from typing import Any, TypeVar

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

_AHEAD = 3  # items in flight for each worker, so that none waits while results are handed on
_WORKER = "leafcheck worker"


def usable_cores() -> int:
    """The cores that this process may run on, which `taskset` or a container can narrow."""
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def has_the_cores() -> bool:
    """False inside `map_ahead`, where each of the other cores has an item of its own."""
    return not threading.current_thread().name.startswith(_WORKER)


class _OneBlasThread:
    """NumPy's matrix threads spin for milliseconds after each product, on the cores that the
    network needs next. So they rest while any frame is inspected, and only then.
    """

    def __init__(self) -> None:
        self._lock, self._users = threading.Lock(), 0
        self._limit: Any = None

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if not self._users and os.environ.get("OPENBLAS_NUM_THREADS") != "1":
                self._limit = _blas().limit(limits=1)
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if not self._users and self._limit:
                    self._limit.restore_original_limits()
                    self._limit = None


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


one_blas_thread = _OneBlasThread()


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
    with ThreadPoolExecutor(workers, _WORKER) as pool:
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
