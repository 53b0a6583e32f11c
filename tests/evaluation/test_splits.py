import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from decursus.evaluation.splits import (
    DROPPED,
    TRAIN,
    TUNING,
    patient_folds,
    patient_share,
    split_by_flag,
    split_by_folds,
)

rows = st.lists(st.tuples(st.integers(0, 40), st.booleans()), min_size=1, max_size=120)
quickly = settings(derandomize=True, max_examples=60, deadline=None)


def columns(pairs):
    patients, events = map(np.array, zip(*pairs, strict=True))
    return patients, events, set(patients[events])


@quickly
@given(rows, st.integers(2, 7), st.integers(0, 99))
def test_folds_keep_patients_whole_and_are_balanced(pairs, folds, seed):
    patients, events, with_event = columns(pairs)
    splits = split_by_folds(patients, events, folds, seed)
    tested = [set(patients[splits.test(fold)]) for fold in range(folds)]
    assert sum(map(len, tested)) == len(set(patients))
    assert np.ptp([len(one) for one in tested]) <= 1
    assert np.ptp([len(one & with_event) for one in tested]) <= 1
    for fold in range(splits.count):
        assert set(patients[splits.train(fold)]) == set(patients) - tested[fold]
    assert len(splits.final) == len(patients)


@quickly
@given(rows, st.floats(0.01, 0.99), st.integers(0, 99))
def test_a_share_is_taken_of_each_outcome(pairs, share, seed):
    patients, events, with_event = columns(pairs)
    held = patient_share(patients, events, share, seed)
    assert not set(patients[held]) & set(patients[~held])
    for group in (with_event, set(patients) - with_event):
        taken = len(group & set(patients[held]))
        assert abs(taken - share * len(group)) <= 1
        assert len(group) < 2 or 0 < taken < len(group)


@quickly
@given(rows, st.integers(0, 99))
def test_the_order_of_rows_has_no_effect(pairs, seed):
    patients, events, _ = columns(pairs)
    patients, order = patients.astype(str), np.random.default_rng(seed).permutation(len(pairs))
    for split, size in ((patient_folds, 3), (patient_share, 0.3)):
        assert (
            split(patients, events, size, seed)[order] == split(patients[order], events[order], size, seed)
        ).all()


def test_seeds_differ():
    assert (patient_folds(np.arange(50), None, 5, 0) != patient_folds(np.arange(50), None, 5, 1)).any()


def test_flagged_patients_other_rows_are_dropped():
    patients = np.array(["a", "a", "b", "c", "c", "a"])
    splits = split_by_flag(patients, np.arange(6) == 1, "layout", tuning=np.isin(np.arange(6), [3, 5]))
    assert splits.fold.tolist() == [DROPPED, 0, TRAIN, TUNING, DROPPED, DROPPED]
    assert splits.final.tolist() == [2]
