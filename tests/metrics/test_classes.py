import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import classification_report, confusion_matrix

from minnlp.errors import MinnlpError
from minnlp.metrics.classes import class_report


@pytest.mark.filterwarnings("ignore:A single label")
@settings(max_examples=40)
@given(st.lists(st.tuples(st.sampled_from("abcd"), st.sampled_from("bcde")), min_size=1, max_size=30))
def test_equals_scikit_learn(pairs):
    true, predicted = zip(*pairs, strict=True)
    ours = class_report(true, predicted).as_json()
    theirs = classification_report(true, predicted, output_dict=True, zero_division=0)
    assert ours["accuracy"] == pytest.approx(theirs.pop("accuracy"))
    rows = ours["classes"] | {"macro avg": ours["macro_average"], "weighted avg": ours["weighted_average"]}
    assert list(rows) == list(theirs)
    for name, scores in rows.items():
        assert list(scores.values()) == pytest.approx(list(theirs[name].values()))
    assert ours["confusion"] == confusion_matrix(true, predicted).tolist()
    assert ours["normalized_confusion"] == confusion_matrix(true, predicted, normalize="true").tolist()


def test_text_keeps_the_given_order():
    lines = [line.split() for line in str(class_report("aab", "abb", order="zba")).splitlines()]
    assert lines[0] == ["accuracy", "0.6667"]
    assert lines[3] == ["b", "0.5000", "1.0000", "0.6667", "1"]
    assert lines[-1] == ["a", "0.500", "0.500"]


def test_many_classes_list_their_commonest_confusions():
    true = [f"c{n}" for n in range(30)] + ["c1"]
    assert str(class_report(true, [*true[:-1], "c2"])).endswith("0.500 taken for c2")


@pytest.mark.parametrize(
    ("true", "predicted", "message"), [("ab", "a", "2 true .* 1 pre"), ("", "", "no labels")]
)
def test_bad_input(true, predicted, message):
    with pytest.raises(MinnlpError, match=message):
        class_report(true, predicted)
