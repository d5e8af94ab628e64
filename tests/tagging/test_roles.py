import pytest

from minnlp import MinnlpError, train_roles
from minnlp.data.propositions import Predicate, RoleSentence
from minnlp.tagging.roles.network import MAX_DISTANCE
from minnlp.tagging.roles.reports import role_report
from minnlp.tagging.roles.syntax import Syntax, tree_relation
from tests.tagging import corpora
from tests.tagging.corpora import SMALL, sentences, write

WORDS = ["the", "fish", "watch", "the", "old", "duck", "."]


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = write(tmp_path_factory.mktemp("roles") / "train.conllu", sentences(), corpora.propositions)
    with path.open("a") as file:  # enough sentences with no predicate to fill a batch
        file.write("\n1\t.\t.\tPUNCT\t.\t_\t0\troot\t_\t_\t_\n" * 70)
    return path


@pytest.fixture(scope="module")
def labeller(path):
    return train_roles(
        path,
        path.parent / "model",
        **SMALL | {"role_hidden": (16,), "epochs": 4, "batch_size": None, "batch_words": 30},
    )


def test_it_finds_predicates_and_labels_their_roles(labeller, tmp_path):
    report = labeller.evaluate(write(tmp_path / "test.conllu", sentences(20, seed=1), corpora.propositions))
    assert report.f1 == report.predicates.f1 == 1
    assert labeller.label([[], WORDS]) == [[], [(2, {1: "ARG0", 5: "ARG1"})]]
    assert labeller.predict("Mona duck the book.") == [("duck", [("ARG0", "Mona"), ("ARG1", "book")])]


def test_each_sentence_is_encoded_once(labeller, path):
    calls = []
    with labeller.network.reader.encoder.register_forward_hook(lambda *call: calls.append(len(call[2]))):
        labeller.label([WORDS, WORDS])
        labeller.evaluate(path)
    assert sum(calls) == 2 + 80 + 70


def test_the_convolutional_preset_learns_too(path, tmp_path):
    options = {
        "role_hidden": (32, 16),
        "epochs": 6,
        "batch_size": 8,
        "learning_rate": 0.02,
        "progress_bar": False,
    }
    labeller = train_roles(path, tmp_path, preset="convolution", **options)
    assert labeller.label([WORDS], [[2]]) == [[(2, {1: "ARG0", 5: "ARG1"})]]


def test_labels_come_from_the_words_alone(labeller, path):
    lines = path.read_text().splitlines()[:40]
    lines = lines[: len(lines) - lines[::-1].index("")]
    rows = [line.split("\t") for line in lines]
    bare = ["\t".join([*row[:2], *"_" * 8, row[10]]) if row[0] else "" for row in rows]
    labelled = labeller.relabel(labeller.parse(bare, "file"))
    assert [line.split("\t")[10:] for line in labelled] == [row[10:] for row in rows]


def test_a_long_sentence_keeps_its_roles_near_and_its_core_roles_single(labeller):
    words, predicates = WORDS * 70, list(range(2, 490, 7))
    (frames, _) = labeller.label([words, WORDS], [predicates, [2]])
    assert [frame.predicate for frame in frames] == predicates and any(frame.roles for frame in frames)
    for predicate, roles in frames:
        assert all(abs(place - predicate) <= MAX_DISTANCE and place in range(490) for place in roles)
        assert len(set(roles.values())) == len(roles)


@pytest.mark.parametrize("predicates", [[[7]], [[-1]], [2], []])
def test_predicates_must_be_places_in_their_sentences(labeller, predicates):
    with pytest.raises(MinnlpError, match="places among its words"):
        labeller.label([WORDS], predicates)


def test_f1_leaves_out_the_predicates_own_label():
    true, ours = (Predicate(1, "b.01", roles.split()) for roles in ("ARG0 V ARG1 _", "ARG0 V ARG2 ARG1"))
    sentence = RoleSentence(list("abcd"), [], [], [true], [1, 2, 3, 4], True)
    report = role_report([sentence], [[ours]], [[1, 3]])
    assert (report.f1, report.predicates.precision) == (2 * 1 / (2 + 3), 0.5)
    assert [mistake.context for mistake in report.mistakes] == ["a b [c] d  (for b)", "a b c [d]  (for b)"]


def test_tree_relations():
    arcs = [
        ("nsubj", 1),
        ("root", -1),
        ("xcomp", 1),
        ("det", 4),
        ("obj", 2),
        ("punct", 1),
    ]  # I try eating a fig .
    tree = [Syntax("_", "_", *arc) for arc in arcs]
    expected = ["sibling nsubj", "parent", "itself xcomp", "grandchild", "child obj", "sibling"]
    assert [tree_relation(tree, 2, index) for index in range(6)] == expected
