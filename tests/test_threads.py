import multiprocessing
import sys
from threading import get_ident

import pytest

from resample_pipeline.arrays import slices
from resample_pipeline.threads import LEAST_CELLS, over_blocks, spare_threads


def threads_used():
    with spare_threads(lambda: 2):
        return len(set(over_blocks(lambda _: get_ident(), slices(2, cells=1), LEAST_CELLS)))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks safely")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_process_does_not_wait_for_its_parents_threads():
    assert threads_used() == 2
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(threads_used).get(60) == 2
