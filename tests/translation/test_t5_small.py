"""What people really bring, through the real t5-small."""

import json
import re
import shutil
import subprocess
import warnings
from pathlib import Path

import pytest

from minnlp import MinnlpError, MinnlpWarning
from minnlp.cli.main import main
from minnlp.translation.alignment import find_alignment_heads

SAMPLES = Path(__file__).parent / "formats" / "samples"
ICU = "{count, plural, one {You have # message} other {You have # messages}}"
# The language, the source, and a pattern that the whole translation must match.
ROWS = [
    ("de", "The food is awful and very overpriced.", r"Das Essen ist schrecklich .*"),
    ("de", "Terrible service.", r"(Terri|Schreck|Furcht)\w+ (Service|Dienst)\."),
    ("de", "Das Haus ist klein und der Garten ist groß.", r"Das Haus ist klein und der Garten ist groß\."),
    ("de", "Amazing service!", r"Erstaunlich\w* (Service|Dienst)\w*!"),
    ("de", "Thank you.", r"Vielen Dank\."),
    ("fr", "Hi", "Bonjour"),
    ("fr", "Ha ha ha ha ha!", "Ha ha ha ha ha!"),
    ("fr", "WEBVTT", "WEBVTT"),
    ("de", "The bridge is 12 miles long and 300 feet high.", r".* 12 Meilen lang und 300 Fuß hoch\."),
    ("de", "The repair will cost about $1,250.50.", r"Die Reparatur .*\$1\.250,50.*"),
    ("de", "The tank holds 1,250 litres and weighs 1.250 tonnes.", r".* 1\.250 Liter .* 1,250 Tonnen\."),
    ("de", "It needs Python 3.11 and 2 billion dollars.", r".* Python 3\.11 und 2 Milliarden Dollar\."),
    ("de", "WHERE CAN I BUY A TICKET?", r"WO KANN ICH EIN TICKET KAUFEN\?"),
    ("ro", "Welcome back, %1$s, you have %2$d unread messages.", r".*, %1\$s, aveți %2\$d mesaje .*"),
    ("fr", "Deleted %(count)d files.", r"Supprim\w+ %\(count\)d fichiers\."),
    ("de", "You have used %.1f%% of your space.", r"Sie haben %\.1f%% Ihres .*"),
    (
        "de",
        "Dear {{ customer.name }}, the total is {price:.2f} euros.",
        r"\w+ \{\{ customer\.name \}\}, .* \{price:\.2f\} Euro\.",
    ),
    ("fr", ICU, r"\{count, plural, one \{Vous avez # message\} other \{Vous avez # messages\}\}"),
    (
        "de",
        "See https://example.org/help?lang=en for details.",
        r".* https://example\.org/help\?lang=en[. ].*",
    ),
    ("fr", "https://example.org/news/the-small-house", r"https://example\.org/news/the-small-house"),
    ("ro", "Edit /etc/network/interfaces and restart the service.", r"Editați /etc/network/interfaces și .*"),
    ("de", "Salt &amp; pepper cost&nbsp;less than &lt;5 euros.", r"Salz &amp; \w+ \w+&nbsp;\w+ als &lt;5 .*"),
    (
        "ro",
        "My family 👨‍👩‍👧 loves pizza 🍕 and ice cream 🍦.",
        r"Familia mea 👨‍👩‍👧 \w+ pizza\w* 🍕 și \w+ 🍦\.",
    ),
    ("fr", "# Safety notes", "# Notes de sécurité"),
    ("fr", "1. Open the window.", r"1\. Ouvr\w+ la fenêtre\."),
    ("ro", "- Thank you.", r"- Vă mulțumesc\."),
    ("de", "Hello {name}.", r"Hallo \{name\}\."),
    (
        "de",
        'Click <a href="/start">here</a> to open the <b>new</b> page.',
        r'Klicken Sie <a href="/start">hier</a>, um die <b>neue</b> Seite zu öffnen\.',
    ),
    ("de", 'Choose a <input type="text" required> colour.', r'.* eine <input type="text" required> Farbe\.'),
    ("fr", "Wash the **red** apples first.", r".* pommes \*\*rouges\*\* .*"),
    ("de", "Ask the asst. manager for the key.", r"Fragen Sie den Assist\w+ nach dem Schlüssel\."),
    ("de", "The max. load is 40 kg.", r"Die maximale \w+ beträgt 40 kg\."),
    ("de", "See Fig. A for the details.", r"(Siehe|Weitere Details .*) Abb\. A\b.*"),
    ("fr", "We moved to the U.S. Prices were high there.", r".* États-Unis\. Les prix étaient élevés .*"),
    ("de", "Net Weight 1.250 kg", r"Netto.* 1,250 kg"),
    ("de", "The house has 2,000 square feet.", r"Das Haus .* 2.000 Quadratfuß.*"),
    ("ro", "The tower is three hundred feet high.", r"Turnul .* picioare.*"),
    ("ro", "The cable is 1 foot long.", r".* 1 picior\b.*"),
    ("fr", "I bought 2 500 ml bottles.", r".* (2|deux) bouteilles .*500 ml.*"),
    ("fr", "Error: %s", r"Erreur ?: %s"),
    ("fr", "Loading...", r"Chargement\.\.\."),
    ("fr", "You owe $amount to $(name).", r"Vous .* \$amount .* \$\(name\)\."),
    ("de", r"First line\nSecond line", r"Erste Zeile\\nZweite Zeile"),
    ("de", "Please enter <first name> here.", r"Bitte geben Sie .*<first name> .*ein\."),
    ("de", "Dvořák was a naïve composer.", r"Dvořák war ein naiver Komponist\."),
]


@pytest.fixture(scope="module")
def translations(t5):
    found = {}
    with warnings.catch_warnings(action="ignore", category=MinnlpWarning):
        for to in ("de", "fr", "ro"):
            sources = [source for language, source, _ in ROWS if language == to]
            found |= dict(zip(sources, t5.translate(sources, to=to), strict=True))
    return found


@pytest.mark.parametrize(("source", "pattern"), [row[1:] for row in ROWS])
def test_a_sentence(translations, source, pattern):
    assert re.fullmatch(pattern, translations[source])


def test_a_placeholder_is_protected_even_if_the_vocabulary_has_braces(t5, monkeypatch):
    monkeypatch.setattr(t5.tokenizer, "knows", lambda _: True)
    assert t5.translate("Hello {name}.", to="de") == "Hallo {name}."


def test_the_alignment_heads_are_found(t5):
    heads, focus = find_alignment_heads(t5, "translate English to German: ")
    assert (4, 3) in heads and focus > 0.6


def test_what_cannot_be_translated_is_left_with_a_warning_that_names_its_line(t5):
    with pytest.warns(
        MinnlpWarning, match="line 3: left as it was, because the model repeated itself: 'Ha ha"
    ):
        assert t5.translate("Thank you.\n\nHa ha ha ha ha!", to="fr").endswith("\n\nHa ha ha ha ha!")


def test_json_gives_the_alignment_and_the_attempts(capsys):
    assert (
        main(
            ["translate", "We sold the house. The food is awful and very overpriced.", "--to", "de", "--json"]
        )
        == 0
    )
    sold, food = map(json.loads, capsys.readouterr().out.splitlines())
    links = {
        (sold["source_words"][source], sold["translation_words"][word]) for source, word in sold["alignment"]
    }
    assert {("sold", "verkauft"), ("house", "Haus")} <= links and len(sold["attempts"]) == 1
    first, *retries = food["attempts"]
    assert "invention" in first["faults"] and not first["kept"]
    assert [retry["text"] for retry in retries if retry["kept"]] == [food["translation"]]


@pytest.fixture
def translated(t5, tmp_path):
    def translate(name, **options):
        with warnings.catch_warnings(action="ignore", category=MinnlpWarning):
            t5.translate_file(SAMPLES / name, tmp_path / name, to="de", **options)
        return [path.read_text(encoding="utf-8") for path in (SAMPLES / name, tmp_path / name)]

    return translate


def test_a_wrapped_letter(t5, translated):
    source, output = translated("letter.txt")
    assert [bool(line) for line in output.split("\n")] == [bool(line) for line in source.split("\n")]
    for paragraph, result in list(zip(source.split("\n\n"), output.split("\n\n"), strict=True))[1:3]:
        assert result.split() == t5.translate(" ".join(paragraph.split()), to="de").split()


def test_markdown(translated):
    source, output = translated("guide.md")
    kept = re.compile(r"```.*?```|`[^`]*`|\]\([^)]*\)|^[#>*|-]+ |^\d+\. |\*\*", re.S | re.M)
    assert kept.findall(output) == kept.findall(source) and "Computer" in output


def test_html(translated):
    source, output = translated("page.html")
    kept = re.compile(r'<(?:style|script)>.*?</|<[\w/]+|(?:href|class|name|src)="[^"]*"|&\w+;', re.S)
    assert sorted(kept.findall(output)) == sorted(kept.findall(source))
    assert 'alt="Ein kleines Haus"' in output and "<b>frisches Brot</b>" in output


def test_subtitles(t5, translated):
    source, output = translated("film.srt")
    assert re.findall(r"(?m)^\d.*", output) == re.findall(r"(?m)^\d.*", source)
    whole = t5.translate("I told you that I would never go back to that house.", to="de")
    assert whole in " ".join(output.split())


def test_a_catalogue(translated, tmp_path):
    source, output = translated("app.po")
    assert set(re.findall("msgid .*", source)) <= set(re.findall("msgid .*", output))
    assert 'msgstr "Änderungen speichern"' in output
    if shutil.which("msgfmt"):
        subprocess.run(["msgfmt", "--check", "-o", tmp_path / "app.mo", tmp_path / "app.po"], check=True)


def test_a_table(translated):
    _, output = translated("items.csv", columns=["description"])
    assert re.fullmatch(r'2,Wooden table,249\.00,"?Ein großer Tisch.*', output.splitlines()[2])
    with pytest.raises(MinnlpError, match=r"items\.csv.*description"):
        translated("items.csv")


def test_the_command_writes_what_python_does_and_keeps_a_windows_files_line_ends(translated, tmp_path):
    source, output = translated("film.srt")
    windows = tmp_path / "FILM.SRT"
    windows.write_bytes(("\ufeff" + source.replace("\n", "\r\n")).encode())
    assert main(["translate", "-i", str(windows), "-o", str(tmp_path / "out"), "--to", "de"]) == 0
    assert (tmp_path / "out").read_bytes().decode() == "\ufeff" + output.replace("\n", "\r\n")


def test_a_tag_leaves_out_an_article_that_the_source_lacks(t5):
    source = "In addition, <b>cooperation</b> between universities and <i>the schools</i> is weak."
    assert re.search("la <b>coopération</b> .* <i>les écoles</i>", t5.translate(source, to="fr"))
