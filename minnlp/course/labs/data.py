"""The labs' data, which they make without a network. Each function gives the same result every time."""

import ast
import datetime
import random
import sysconfig
from collections.abc import Iterator
from pathlib import Path

from minnlp.classification.examples import read_examples
from minnlp.data.tagged import read_tagged

Tagged = list[tuple[str, str]]  # a sentence's words and their tags

# The modules of Python's standard library whose docstrings stand for each topic.
TOPICS = {
    "files": "pathlib shutil tarfile zipfile tempfile gzip bz2 lzma glob filecmp fileinput posixpath _pyio",
    "internet": "http urllib imaplib smtplib ftplib poplib ipaddress wsgiref",
    "numbers": "_pydecimal statistics fractions random numbers _pydatetime datetime calendar",
    "threads": "asyncio threading concurrent multiprocessing queue sched subprocess",
}
SHORTEST, LONGEST = 5, 60  # words of a docstring


def labelled_texts(file: str = "") -> list[tuple[str, str]]:
    """(text, label) pairs in random order: a table's, or else Python's own docstrings with their topics."""
    if file:
        examples = read_examples(file)
        pairs = list(zip(examples.texts, examples.labels, strict=True))
    else:
        texts = {text: topic for topic, names in TOPICS.items() for text in docstrings(names.split())}
        pairs = list(texts.items())
    random.Random(0).shuffle(pairs)
    return pairs


def docstrings(modules: list[str]) -> Iterator[str]:
    library = Path(sysconfig.get_path("stdlib"))
    for module in modules:
        for path in sorted([*library.glob(f"{module}.py"), *library.glob(f"{module}/**/*.py")]):
            for node in ast.walk(ast.parse(path.read_bytes())):
                if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
                    words = (ast.get_docstring(node) or "").partition(">>>")[0].split()
                    if len(words) >= SHORTEST:
                        yield " ".join(words[:LONGEST])


# A small English in which, as in the real one, many words have two parts of speech.
EITHER = "duck book plant train bear park guard cook paint report sail answer bank face hand light judge"
WORDS = {
    "NOUN": f"dog {EITHER} cat river girl garden song doctor arrow road king winter cold",
    "VERB": f"see {EITHER} like find bring eat follow know open clean hear",
    "ADJ": "old light small cold green open clean quiet fast early",
    "ADV": "often fast slowly early never quietly",
    "ADP": "in like near with on under",
    "DET": "the her that a every",
}
ENDINGS = {"NOUN": ["ment", "er"], "VERB": ["ize", "ate"], "ADJ": ["ous", "ful"], "ADV": ["ly"]}
RARE = 0.04  # the share of such words that are made up on the spot, and so seldom seen twice


class Grammar:
    def __init__(self) -> None:
        self.random = random.Random(0)

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def word(self, tag: str, ending: str = "") -> Tagged:
        """The nth word of a list is 1/√n times as likely as its first."""
        if tag in ENDINGS and self.chance(RARE):
            sounds = [self.random.choice(letters) for letters in ("bdfglmnprstv", "aeiou", "bdglmnrt")]
            return [("".join(sounds) + self.random.choice(ENDINGS[tag]) + ending, tag)]
        words = WORDS[tag].split()
        (word,) = self.random.choices(words, [rank**-0.5 for rank in range(1, len(words) + 1)])
        return [(word + ending, tag)]

    def noun_phrase(self, plural: bool) -> Tagged:
        phrase = self.word("DET") if not plural else [("the", "DET")] if self.chance(0.4) else []
        phrase += self.word("ADJ") if self.chance(0.3) else []
        phrase += self.word("NOUN") if self.chance(0.2) else []  # as in "the train guard"
        return phrase + self.word("NOUN", "s" * plural) + self.place()

    def place(self) -> Tagged:
        return self.word("ADP") + self.noun_phrase(self.chance(0.4)) if self.chance(0.2) else []

    def clause(self) -> Tagged:
        plural = self.chance(0.5)
        pronoun = [("they" if plural else "she", "PRON")]
        clause = pronoun if self.chance(0.2) else self.noun_phrase(plural)
        ending = "" if plural else "s"
        if self.chance(0.15):
            return [*clause, ("know" + ending, "VERB"), ("that", "SCONJ"), *self.clause()]
        clause += self.word("VERB", ending)
        if self.chance(0.7):
            clause += [("her", "PRON")] if self.chance(0.15) else self.noun_phrase(self.chance(0.5))
        return clause + (self.word("ADV") if self.chance(0.25) else self.place())


def tagged_sentences(count: int, file: str = "") -> list[Tagged]:
    """Different sentences in random order: a tagged file's, or else the grammar's."""
    if file:
        read = [list(zip(one.words, one.tags, strict=True)) for one in read_tagged(file).sentences]
        return random.Random(0).sample(read, min(count, len(read)))
    grammar, sentences = Grammar(), dict[tuple[str, ...], Tagged]()
    while len(sentences) < count:
        sentence = [*grammar.clause(), (".", "PUNCT")]
        sentences.setdefault(tuple(word for word, _ in sentence), sentence)
    made = list(sentences.values())
    return grammar.random.sample(made, count)  # the later ones are longer, as the short ones run out


MONTHS = "January February March April May June July August September October November December"
DATE_STYLES = ["{day} {month} {year}", "{month} {day}, {year}", "{day} {month:.3} {year}"]


def dates(count: int) -> list[tuple[str, str]]:
    """Different days from 1950 to 2029, each as people write it and as ISO 8601 does."""
    generator, first = random.Random(0), datetime.date(1950, 1, 1)
    pairs = []
    for days in generator.sample(range(80 * 365), count):
        date, style = first + datetime.timedelta(days), generator.choice(DATE_STYLES)
        written = style.format(day=date.day, month=MONTHS.split()[date.month - 1], year=date.year)
        pairs.append((written, date.isoformat()))
    return pairs


# A test set for translation: each English sentence, and then its German. Both are model-written.
TEST_SET = """\
The ferry leaves the harbour at seven every morning.
Die Fähre verlässt den Hafen jeden Morgen um sieben.
Nobody knew why the lights had gone out.
Niemand wusste, warum die Lichter ausgegangen waren.
She put the letter back in the drawer.
Sie legte den Brief in die Schublade zurück.
The city wants to build a new bridge next year.
Die Stadt will nächstes Jahr eine neue Brücke bauen.
We missed the last bus and had to walk home.
Wir verpassten den letzten Bus und mussten nach Hause laufen.
Prices have risen faster than wages.
Die Preise sind schneller gestiegen als die Löhne.
My neighbour grows tomatoes on his balcony.
Mein Nachbar baut auf seinem Balkon Tomaten an.
The museum is closed on Mondays.
Das Museum ist montags geschlossen.
If it rains, the match will be postponed.
Wenn es regnet, wird das Spiel verschoben.
He has been learning the piano for three years.
Er lernt seit drei Jahren Klavier.
The police are still looking for the driver.
Die Polizei sucht noch immer nach dem Fahrer.
Please turn off your phone before the concert.
Bitte schalten Sie Ihr Telefon vor dem Konzert aus.
The children were too tired to eat.
Die Kinder waren zu müde zum Essen.
Most of the village was destroyed by the fire.
Der größte Teil des Dorfes wurde vom Feuer zerstört.
I would like to change my appointment.
Ich möchte meinen Termin ändern.
The committee could not agree on a date.
Der Ausschuss konnte sich nicht auf einen Termin einigen.
"""
ENGLISH, GERMAN = TEST_SET.splitlines()[::2], TEST_SET.splitlines()[1::2]
