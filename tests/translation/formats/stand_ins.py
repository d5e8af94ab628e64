"""Stand-ins for the translator, which keep to what `prose.Passage` promises and to nothing more."""

import random

from minnlp.translation import formats
from minnlp.translation.prose import Markup, passages_in, render

HOSTILE = r"""
    * ** _ __ ` ``` ~~ ~~~ | \ \\ < > <b> </p> <script> <!-- --> " ' & # ## - -- --- + = === 1. 2) [ ] [x] [a]
    (u) ![ ! : :-: [^1] [!NOTE] $ $$ % %s %d %n { } {0} {{ , ; @ =1+1 Wort größer ein Haus und . www.x.org
    00:00:01,000 http://x.org {\an8} « »
""".split()  # noqa: SIM905


def translate(document, format, translator, **options):
    return render(formats.split(document, format, **options), translator)


def prose_in(document, format, **options):
    """Each passage that has prose of its own, with ¤ for a word or point and ⟨⟩ for a pair of tags."""
    signs = {"word": "¤", "point": "¤", "open": "⟨", "close": "⟩"}
    return [
        "".join(signs[piece.kind] if isinstance(piece, Markup) else piece for piece in passage.pieces)
        for passage in passages_in(formats.split(document, format, **options))
        if has_prose(passage)
    ]


def has_prose(passage):
    return any(isinstance(piece, str) for piece in passage.pieces)


def copy(passage):
    return passage.pieces


def changing(change):
    return lambda passage: [change(piece) if isinstance(piece, str) else piece for piece in passage.pieces]


def saying(text):
    """Every string of prose becomes `text`."""
    return changing(lambda _: text)


def umlauts(passage):
    """A harmless translation, which changes every "a" and "o" that is in no entity or placeholder."""

    def change(prose):
        words = prose.split(" ")
        return " ".join(
            word.translate(str.maketrans("ao", "äö")) if word.isalpha() else word for word in words
        )

    return changing(change)(passage)


def hostile(seed):
    """Any strings at all, with the markup in any well nested order."""
    rng = random.Random(seed)

    def noise():
        return "".join(
            rng.choice(HOSTILE) + rng.choice(["", " ", " "]) for _ in range(rng.choice([0, 1, 1, 2, 5]))
        )

    def translator(passage):
        if not has_prose(passage):
            return passage.pieces
        elements, waiting = [], []
        for piece in passage.pieces:
            if isinstance(piece, Markup) and piece.kind == "open":
                waiting.append(piece)
            elif isinstance(piece, Markup):
                elements.append([waiting.pop(), piece] if piece.kind == "close" else [piece])
        assert not waiting
        rng.shuffle(elements)
        pieces = [noise()]
        for first, *closing in elements:
            pieces += [first, noise()]
            waiting += closing
            while waiting and rng.random() < 0.7:
                pieces += [waiting.pop(), noise()]
        return [*pieces, *reversed(waiting), noise()]

    return translator
