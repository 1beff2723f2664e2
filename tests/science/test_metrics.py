import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import precision_recall_fscore_support

from etre_core.metrics import confusion_matrix, label_scores, score
from etre_core.relations import POINT_LABELS

CONFUSION = torch.tensor([[4, 1, 0, 1], [1, 2, 0, 1], [0, 0, 0, 0], [3, 1, 0, 2]])  # VAGUE is last


@pytest.mark.parametrize(
    ("rule", "precision", "recall"),
    [("all", 8 / 16, 8 / 16), ("vague-negative", 6 / 12, 6 / 10), ("drop-vague", 6 / 8, 6 / 10)],
)
def test_each_rule_gives_the_scores_worked_by_hand(rule, precision, recall):
    expected = [100 * precision, 100 * recall, 200 * precision * recall / (precision + recall)]
    assert list(score(CONFUSION, POINT_LABELS, rule).values()) == pytest.approx(expected)


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=1))
def test_scores_agree_with_scikit_learn(pairs):
    gold, predicted = torch.tensor(pairs).T
    confusion = confusion_matrix(gold, predicted, 4)

    def reference(labels):
        found = precision_recall_fscore_support(gold, predicted, labels=labels, average="micro", zero_division=0)
        return pytest.approx([100 * value for value in found[:3]])

    assert list(score(confusion, POINT_LABELS, "vague-negative").values()) == reference([0, 1, 2])
    assert list(label_scores(confusion, POINT_LABELS)["AFTER"].values()) == reference([1])
