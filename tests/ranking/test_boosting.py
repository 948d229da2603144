import numpy as np
import pytest
from sklearn import metrics

from tabletwin.stats import boosting, scores
from tabletwin.stats.targets import MOST_CLASSES, Target, Task


@pytest.mark.parametrize("classes", [2, 4])
def test_class_scores_equal_scikit_learns(classes):
    rng = np.random.default_rng(0)
    truth = rng.integers(classes, size=300)
    tied = rng.integers(1, 4, (300, classes)) + np.eye(classes)[truth]
    shares = tied / tied.sum(1, keepdims=True)
    expected = metrics.roc_auc_score(
        truth, shares[:, 1] if classes == 2 else shares, multi_class="ovr"
    )
    target = Target(truth, classes)
    assert scores.main_score(target, shares) == pytest.approx(expected)
    assert scores.total_loss(target, shares) / 300 == pytest.approx(metrics.log_loss(truth, shares))
    assert scores.macro_f1(target, shares) == pytest.approx(
        metrics.f1_score(truth, shares.argmax(1), average="macro")
    )


def test_r2_equals_scikit_learns():
    truth, noise = np.random.default_rng(0).normal(size=(2, 100))
    expected = metrics.r2_score(truth, truth + noise)
    assert scores.main_score(Target(truth), truth + noise) == pytest.approx(expected)


def test_the_task_follows_from_the_column():
    assert Task.infer(False, np.arange(5.0)).name == "regression"
    assert Task.infer(True, np.arange(5.0)).name == "many-class classification"
    task = Task.infer(False, np.array([7, 3, np.nan, 7]))
    rows, target = task.target(np.array([3, 5, np.nan, 7]))
    assert task.name == "binary classification"
    assert (rows.tolist(), target.values.tolist()) == ([0, 3], [0, 1])


def test_the_rarest_classes_are_pooled():
    values = np.r_[np.arange(200.0), np.full(9, 150)]
    rows, target = Task.infer(True, values).target(values)
    assert (len(rows), target.classes) == (209, MOST_CLASSES)
    assert np.sum(target.values == target.values[-1]) == 10


def test_folds_share_out_classes_and_keep_people_whole():
    target = Target(np.repeat([0, 1], [90, 30]), 2)
    people = np.arange(120) // 2
    folds = target.folds(3, np.random.default_rng(0), people)
    assert np.bincount(folds, target.values).tolist() == [10, 10, 10]
    assert np.array_equal(folds[::2], folds[1::2])


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_boosting_learns_from_categories_and_missing_values_quietly(classes, capfd):
    rng = np.random.default_rng(0)
    category, noise = rng.integers(12, size=400), rng.normal(size=400)
    values = np.c_[np.where(category == 5, np.nan, category), noise]
    target = Target(category % classes if classes else 1.7e9 + category % 3, classes)
    given = values, np.array([True, False]), target, target.folds(2, rng)
    predictions, gains = boosting.out_of_fold(*given)
    assert scores.main_score(target, predictions) > 0.97
    assert gains[0] > 0.9
    assert np.array_equal(predictions, boosting.out_of_fold(*given)[0])
    assert capfd.readouterr() == ("", "")


def test_nothing_to_learn_from_gives_a_constant():
    target = Target(np.array([0, 1, 1, 1]), 2)
    for values in np.empty((4, 0)), np.ones((4, 2)), np.full((4, 2), np.nan):
        model = boosting.fit(values, np.arange(values.shape[1]) > 0, target)
        assert model.predict(values) == pytest.approx(np.tile([0.25, 0.75], (4, 1)))
        assert not model.gains.any()


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_the_splits_add_up_to_each_columns_gain(classes):
    values = np.random.default_rng(0).integers(9, size=(500, 3)).astype(float)
    total = values.sum(1).astype(int)
    target = Target(total // 4 % classes if classes else total, classes)
    model = boosting.fit(values, np.array([False, True, False]), target)
    by_column = np.bincount(*model.splits())
    assert by_column / by_column.sum() == pytest.approx(model.gains, rel=1e-4)
