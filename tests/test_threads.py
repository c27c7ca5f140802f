"""Work that is shared among threads."""

import threading
import time

import pytest

from vimf_core.threads import side_by_side


def test_results_keep_their_order_and_only_the_caller_reports_progress():
    def work(item):
        time.sleep(0.002 * (item % 3))
        return item * item

    callers = set()
    squares = side_by_side(work, range(12), lambda _: callers.add(threading.current_thread()))
    assert squares == [item * item for item in range(12)]
    assert callers == {threading.current_thread()}


def test_cancelling_drops_the_work_that_has_not_started():
    def cancel(_):
        raise KeyboardInterrupt

    done = []
    with pytest.raises(KeyboardInterrupt):
        side_by_side(lambda item: (time.sleep(0.01), done.append(item)), range(1000), cancel)
    assert len(done) < 500
