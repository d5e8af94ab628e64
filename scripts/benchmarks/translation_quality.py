"""How well plain `translate` does on reviews, tags, placeholders and news.

    python scripts/benchmarks/translation_quality.py [--dev] [--model NAME] ROW ...

The limits in minnlp/translation were chosen with --dev. Without it, the test sets are used.
"""

import argparse
import gettext
import random
import re
import statistics
import textwrap
import time
import warnings
from contextlib import suppress
from itertools import islice
from pathlib import Path
from xml.etree import ElementTree

from harness import corpus

import minnlp
from minnlp.data.text import read_lines

NEWS = {"ro": "wmt16_en_ro/newstest2016", "de": "wmt14/newstest2014.en-de"}
DEV_CATALOGUES = ("git", "apt", "glib20", "psql-15", "wget")
# A word of t5-small's stock hotel review, and what in the source would justify it. Only this count uses
# the list: `translate` knows no such words, so it cannot have been fitted to them.
STOCK_WORDS = {
    r"h[oô]tel": "hotel|motel|inn|resort",
    r"zimmer|chambre|\broom": "room|suite|office|chamber",
    r"personal\b|personnel|staff": "staff|person|employ|crew|worker|team",
    r"\blage\b|location|gelegen": "locat|situat|able|position",
    r"frühstück|déjeuner": "breakfast|brunch|lunch",
    r"sauber|\bclean": "clean|neat|tidy|spotless",
}
TAG = re.compile(r"<[^<>]*>")
PLACEHOLDER = re.compile(r"%(?:\d+\$|\(\w+\))?[-+#0]*[\d*]*(?:\.[\d*]+)?[hlLjzt]*[a-zA-Z%]|\{\w*\}")


def translate(t5, lines, to, **options):
    return t5.translate(lines, to=to, **({} if options.get("raw") else {"format": "lines"}) | options)


def reviews(t5, dev):
    text = "\n".join(read_lines(corpus(f"ud_english_ewt/en_ewt-ud-{'dev' if dev else 'test'}.conllu.gz")))
    lines = re.findall(r"# sent_id = reviews.*\n(?:#.*\n)*?# text = (.*)", text)
    for to in ("de", "fr", "ro"):
        for raw in (True, False):
            pairs = list(zip(lines, translate(t5, lines, to, raw=raw), strict=True))
            invented = [pair for pair in pairs if is_invented(*pair)]
            english = [pair for pair in pairs if is_english(*pair) and pair not in invented]
            print(f"reviews {to} {raw=}: of {len(lines)}, {len(invented)} invented, {len(english)} English")
            for source, output in [] if raw else invented + english:
                print(f"    {source}  →  {output}")


def is_invented(source, output):
    loop = re.compile(r"(?i)(\b\w.{1,40}?)(?:\W+\1\b){2}")
    return bool(loop.search(output) and not loop.search(source)) or any(
        re.search(word, output, re.I) and not re.search(cause, source, re.I)
        for word, cause in STOCK_WORDS.items()
    )


def is_english(source, output):
    """Most of its words are still there. Names and addresses count too, so this is an upper bound."""
    words, kept = re.findall(r"[a-z]{2,}", source.lower()), set(re.findall(r"\w+", output.lower()))
    return bool(words) and sum(word in kept for word in words) > 0.8 * len(words)


def tags(t5, dev):
    """The corpus has only development sets. --dev takes every second line of the German glossary."""
    for name, to in (
        [("glossary", "de")] if dev else [(n, to) for n in ("glossary", "eurlex") for to in ("de", "fr")]
    ):
        sources, references = (
            list(read_lines(corpus(f"markup_tags/dev-{name}.{code}")))[:: 1 + dev] for code in ("en", to)
        )
        outputs = translate(t5, sources, to)
        plain_references = [TAG.sub("", line) for line in references]
        stripped = minnlp.bleu([TAG.sub("", line) for line in outputs], plain_references).score
        untagged = minnlp.bleu(
            translate(t5, [TAG.sub("", line) for line in sources], to), plain_references
        ).score
        well_formed = sum(map(has_its_tags, sources, outputs))
        print(
            f"tags {name} {to}: {well_formed} of {len(sources)} well formed; "
            f"BLEU {stripped:.2f}, untagged {untagged:.2f}"
        )
        if name == "glossary":
            placed = [each for pair in zip(outputs, references, strict=True) for each in placements(*pair)]
            print(f"    {sum(placed)} of {len(placed)} placed: {statistics.mean(placed):.1%}")


def has_its_tags(source, output):
    try:
        ElementTree.fromstring("<line>" + "".join(TAG.findall(output)) + "</line>")
    except ElementTree.ParseError:
        return False
    return sorted(TAG.findall(source)) == sorted(TAG.findall(output))


def placements(output, reference):
    """For each tagged term of the reference that the output has: are the tags round exactly that?"""
    for tag, term in re.findall(r'(<g id="\d+">)([^<]*)</g>', reference):
        if re.search(rf"(?<!\w){re.escape(term)}(?!\w)", TAG.sub("", output)):
            yield f"{tag}{term}</g>" in output


def messages(to, dev):
    """Messages with their human translations, from the catalogues that a Debian system has."""
    found = {}
    for path in sorted(Path(f"/usr/share/locale/{to}/LC_MESSAGES").glob("*.mo")):
        if (path.stem in DEV_CATALOGUES) == dev and not path.stem.startswith("iso"):
            with path.open("rb") as file, suppress(UnicodeDecodeError):  # a header in an old encoding
                found |= gettext.GNUTranslations(file)._catalog
    usable = sorted(pair for pair in found.items() if isinstance(pair[0], str) and pair[0].isprintable())
    random.Random(0).shuffle(usable)
    return [(source, target) for source, target in usable if source and len(source) < 200]


def placeholders(t5, dev):
    for to in ("de", "fr", "ro"):
        pairs = [pair for pair in messages(to, dev) if PLACEHOLDER.search(pair[0])][: 250 if dev else 1000]
        sources, references = zip(*pairs, strict=True)
        outputs = translate(t5, list(sources), to)
        broken = [
            pair for pair in zip(sources, outputs, strict=True) if len(set(map(placeholders_in, pair))) > 1
        ]
        chrf = minnlp.chrf(outputs, references).score
        print(
            f"placeholders {to}: {len(pairs) - len(broken)} of {len(pairs)} intact; chrF {chrf:.2f}", *broken
        )


def placeholders_in(message):
    """Those without a name or a number must also keep their order."""
    found = PLACEHOLDER.findall(message)
    return tuple(sorted(found)), tuple(each for each in found if not re.search(r"[$(]|\{\w|%%", each))


def news_sets(dev):
    for to, stem in {"ro": "wmt16_en_ro/newsdev2016"}.items() if dev else NEWS.items():
        yield to, *(list(read_lines(corpus(f"{stem}.{code}")))[:: 3 if dev else 1] for code in ("en", to))


def news(t5, dev):
    for to, sources, references in news_sets(dev):
        with warnings.catch_warnings(record=True, action="always") as caught:
            outputs = t5.translate("\n".join(sources), to=to).split("\n")
        print(f"news {to}: BLEU {minnlp.bleu(outputs, references).score:.2f}; {len(caught)} warnings")


def wrapped(t5, dev):
    for to, sources, references in news_sets(dev):
        groups = [textwrap.wrap(line, 72, break_long_words=False, break_on_hyphens=False) for line in sources]
        lines = iter(t5.translate("\n".join(line for group in groups for line in group), to=to).split("\n"))
        outputs = [" ".join(next(lines) for _ in group) for group in groups]
        print(f"wrapped {to}: BLEU {minnlp.bleu(outputs, references).score:.2f}")


def speed(t5, dev):
    """The Romanian set, in two alternating rounds after a warm-up."""
    for to, sources, _ in islice(news_sets(dev), 1):
        seconds = {True: [], False: []}
        t5.translate(sources[1::30], to=to)
        for raw in (True, False) * 2:
            start = time.perf_counter()
            t5.translate(sources, to=to, raw=raw)
            seconds[raw].append(time.perf_counter() - start)
        raw, plain = map(statistics.median, seconds.values())
        print(f"speed {to}: plain {plain:.1f} s, raw {raw:.1f} s, ratio {plain / raw:.2f}")


ROWS = {row.__name__: row for row in (reviews, tags, placeholders, news, wrapped, speed)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("rows", nargs="+", choices=ROWS)
    parser.add_argument("--dev", action="store_true")
    parser.add_argument("--model", default="t5-small")
    args = parser.parse_args()
    warnings.simplefilter("ignore", minnlp.MinnlpWarning)
    t5 = minnlp.load(args.model)
    for row in args.rows:
        ROWS[row](t5, args.dev)
