import gc
import os
import pickle
import signal
import threading
import time

import numpy as np
import pytest

from decursus.errors import DataWarning, InputError
from decursus.notices import collecting, notice, warn
from decursus.running.jobs import Runner, seed_for, stop_if_cancelled


@pytest.mark.parametrize("cores", [1, 3])
def test_results_come_in_the_order_of_the_jobs(cores):
    def late_first(base, number):
        time.sleep(0.01 * (4 - number))
        return base + number

    assert Runner(cores).map(late_first, [(n,) for n in range(5)], "", [10]) == [10, 11, 12, 13, 14]
    assert Runner(cores).map(late_first, [], "") == []


def test_a_seed_depends_on_its_key_alone():
    assert seed_for(0, "fold", 1) == seed_for(np.int64(0), "fold", np.int64(1))
    assert (
        len({seed_for(0, "fold", 1), seed_for(1, "fold", 1), seed_for(0, "fold1"), seed_for(0, 1, "fold")})
        == 4
    )


def test_nested_jobs_use_every_core_and_no_more():
    runner, running, counts, all_four = Runner(4), set(), [], threading.Barrier(4, timeout=20)

    def member(fold, number):
        running.add((fold, number))
        all_four.wait()
        counts.append(len(running))
        running.remove((fold, number))
        return 10 * fold + number

    def fold(number):
        return runner.map(member, [(number, n) for n in range(4)], "")

    assert runner.map(fold, [(1,), (2,)], "") == [[10, 11, 12, 13], [20, 21, 22, 23]]
    assert max(counts) == 4


@pytest.mark.parametrize("cores", [1, 2])
def test_the_number_of_cores_does_not_change_what_is_collected(cores):
    with collecting() as said:
        Runner(cores).map(notice, [("one",), ("two",)], "")
    assert said.notices == ["one", "two"]


def test_a_warning_from_a_job_within_a_job_is_given_once_and_kept_with_it(tmp_path):
    runner = Runner(2, tmp_path)

    def fold():
        runner.map(warn, [("Look at this.",)] * 2, "")
        return {}, {}

    for work in (fold, None):  # the second time, nothing is run
        with collecting() as said, pytest.warns(DataWarning) as given:
            runner.keep(work, {"a": (), "b": ()}, "")
        assert said.warnings == [str(one.message) for one in given] == ["Look at this."]


def test_kept_jobs_are_not_run_again(tmp_path):
    ran = []

    def work(number, fails):
        if fails:
            raise RuntimeError("power cut")
        ran.append(number)
        return {"number": number}, {"squares": np.arange(number) ** 2}

    runner = Runner(1, tmp_path)
    with pytest.raises(RuntimeError, match="power cut"):
        runner.keep(work, {"a": (3, False), "b": (4, True)}, "")
    states = runner.keep(work, {"b": (4, False), "a": (3, False)}, "")
    assert ran == [3, 4]
    assert [(plain, arrays["squares"].tolist()) for plain, arrays in states.values()] == [
        ({"number": 4}, [0, 1, 4, 9]),
        ({"number": 3}, [0, 1, 4]),
    ]
    runner.within("other").keep(work, {"a": (5, False)}, "")
    assert ran == [3, 4, 5]


def test_a_runner_takes_no_folder_to_another_machine(tmp_path):
    assert pickle.loads(pickle.dumps(Runner(8, tmp_path))) == Runner(1)


def fail():
    raise RuntimeError("one job failed")


def press_control_c():
    # Python drops a Ctrl-C that lands in a `__del__`, and earlier tests' pools have some.
    gc.collect()
    time.sleep(0.05)
    os.kill(os.getpid(), signal.SIGINT)


@pytest.mark.parametrize("folds", [0, 1, 2])
@pytest.mark.parametrize(("trouble", "raised"), [(fail, RuntimeError), (press_control_c, KeyboardInterrupt)])
def test_every_job_has_stopped_when_trouble_reaches_the_caller(folds, trouble, raised):
    runner, started, running, second = Runner(2), [], set(), threading.Lock()

    def endless():
        started.append(1)
        running.add(threading.get_ident())
        try:
            if len(started) > 1 and second.acquire(blocking=False):
                trouble()
            while True:
                time.sleep(0.01)
                stop_if_cancelled()
        finally:
            running.remove(threading.get_ident())

    members = (endless, [()] * 20, "")
    with pytest.raises(raised):
        runner.map(runner.map, [members] * folds, "") if folds else runner.map(*members)
    assert not running
    assert len(started) < 20


def test_jobs_means_the_same_everywhere():
    assert Runner.of(-1).cores == Runner.of(None).cores == Runner().cores
    assert Runner.of(3).cores == 3
    with pytest.raises(InputError, match="at least 1"):
        Runner.of(0)
