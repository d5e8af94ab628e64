import gettext
import random
import shutil
import subprocess

import pytest

from minnlp.errors import MinnlpError
from tests.translation.formats import generated
from tests.translation.formats.stand_ins import hostile, prose_in, saying, translate, umlauts

TEMPLATE = r"""#, fuzzy
msgid ""
msgstr ""
"Project-Id-Version: shop 1.0\n"
"PO-Revision-Date: YEAR-MO-DA HO:MI+ZONE\n"
"Language: \n"
"Content-Type: text/plain; charset=CHARSET\n"
"Plural-Forms: nplurals=INTEGER; plural=EXPRESSION;\n"

#: shop.c:1
#, c-format
msgid "One book"
msgid_plural "%d old books"
msgstr[0] ""
msgstr[1] ""

msgctxt "door"
msgid "\nOpen a \"door\" now\n"
msgstr ""

#~ msgid "Gone"
#~ msgstr ""
"""
GERMAN = r"""msgid ""
msgstr "Language: de_AT\nContent-Type: text/plain; charset=UTF-8\n"

msgid "a"
msgstr "b"
"""


def compiled(catalogue, path):
    if not shutil.which("msgfmt"):
        pytest.skip("needs gettext's msgfmt")
    done = subprocess.run(
        ["msgfmt", "--check", "-o", path, "-"], input=catalogue.encode(), capture_output=True
    )
    assert done.returncode == 0, done.stderr.decode()
    with path.open("rb") as file:
        return gettext.GNUTranslations(file)


def test_a_filled_template_works_in_a_program(tmp_path):
    romanian = compiled(translate(TEMPLATE, "po", umlauts, language="ro"), tmp_path / "ro.mo")
    books = [romanian.ngettext("One book", "%d old books", count) for count in (1, 2, 20)]
    assert books == ["One böök", "%d öld bööks", "%d öld bööks"]
    assert romanian.pgettext("door", '\nOpen a "door" now\n') == '\nOpen ä "door" nöw\n'
    assert romanian.info()["language"] == "ro" and romanian.info()["plural-forms"].startswith("nplurals=3")


@pytest.mark.parametrize("language", ["de", "fr", "ro", "ru", "ja"])
def test_msgfmt_accepts_any_output_at_all(language, tmp_path):
    rng = random.Random(language)
    catalogue = "\n".join(generated.po(rng).replace(". ", f". {part}") for part in range(10))

    def translator(passage, noise=hostile(language)):  # noqa: B008
        return [*passage.pieces, *noise(passage)] if rng.random() < 0.7 else noise(passage)

    output = translate(catalogue, "po", translator, language=language)
    assert compiled(output, tmp_path / "out.mo").info()["language"] == language
    assert output.count("# Machine translation") > 20


def test_only_empty_messages_are_filled_and_each_is_marked():
    output = translate(GERMAN + '\n# Note\nmsgid "c"\nmsgstr ""', "po", saying("d"), language="de")
    assert output == GERMAN + '\n# Machine translation\n# Note\nmsgid "c"\nmsgstr "d"'
    half = 'msgid "a"\nmsgid_plural "b"\nmsgstr[0] "c"\nmsgstr[1] ""\n'
    assert translate(half, "po", saying("d")).endswith('msgstr[0] "c"\nmsgstr[1] "d"\n')


@pytest.mark.parametrize(
    ("flag", "msgid", "output", "msgstr"),
    [
        ("c-format", "%d percent", "%d % sicher", "%d %% sicher"),
        ("c-format", "%s has %d", "%d hat %s", ""),
        ("c-format", "%1$s has %2$d", "%2$d hat %1$s", "%2$d hat %1$s"),
        ("python-brace-format", "Hi {name}", "{name} }", "{name} }}"),
        ("no-c-format", "5% sure", "5% sicher", "5% sicher"),
    ],
)
def test_a_message_never_breaks_its_format_call(flag, msgid, output, msgstr):
    entry = f'#, {flag}\nmsgid "{msgid}"\nmsgstr ""\n'
    assert translate(entry, "po", saying(output)).endswith(f'msgstr "{msgstr}"\n')


@pytest.mark.parametrize(
    ("msgid", "prose", "msgstr"),
    [
        ("Save _As", "Save As", "%s _Ablegen als"),
        ("E&xit", "Exit", "%s &Ablegen als"),
        ("Read the Q&A", "Read the Q&A", "%s Ablegen als"),
        ("Set file_name", "Set file_name", "%s Ablegen als"),
    ],
)
def test_a_menu_label_keeps_a_keyboard_shortcut(msgid, prose, msgstr):
    entry = f'msgid "{msgid}"\nmsgstr ""\n'
    assert prose_in(entry, "po") == [prose]
    assert translate(entry, "po", saying("%s Ablegen als")).endswith(f'msgstr "{msgstr}"\n')


def test_a_message_with_a_terminal_code_is_left_for_a_person():
    assert prose_in('msgid "\\033[1mBold"\nmsgstr ""\n\nmsgid "C:\\\\0"\nmsgstr ""\n', "po") == ["C:\\0"]


@pytest.mark.parametrize(
    ("catalogue", "message"),
    [
        ('msgid "a"\nmsgstr "b\n', "line 2: not a comment or a whole quoted string"),
        ('\nmsgid "a"\n\nmsgid "b"\nmsgstr ""\n', "line 2: missing msgstr"),
        (GERMAN, "holds translations into 'de_AT', not 'fr'"),
    ],
)
def test_a_wrong_catalogue_is_refused(catalogue, message):
    with pytest.raises(MinnlpError, match=message):
        translate(catalogue, "po", umlauts, language="fr")
