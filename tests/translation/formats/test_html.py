import pytest

from tests.translation.formats.stand_ins import changing, prose_in, saying, translate


@pytest.mark.parametrize(
    ("source", "passages"),
    [
        ("<p>We sell <b>fresh\n  bread</b> daily.<P>Two", ["We sell ⟨fresh bread⟩ daily.", "Two"]),
        ("<p>Salt &amp; caf&eacute; don&#39;t &copy 2020", ["Salt ¤ café don't © 2020"]),
        ("&ldquo;Yes&rdquo;", ["“Yes”"]),
        ("<script>a<b</script><style>p{}</style><pre>x <b>y</b></pre><svg><title>z</title></svg>", []),
        ("Run <code>make <i>all</i></code> or <kbd>F5</kbd>.", ["Run ¤ or ¤."]),
        ("<textarea placeholder='Your note'>as <b> is</textarea>", ["Your note"]),
        ('<div translate="NO" title="a"><div>b</div>c</div>d <i class="x notranslate">e</i>', ["d ¤"]),
        ("<ul><li translate=no>a<ul><li>b</ul><li>c</ul><p translate=no>d<p>e", ["c", "e"]),
        ("<p>Run <code>make</p><p>Next", ["Run ¤", "Next"]),
        ("<b>Bold <p>and <i>crossed</b> tags</i>", ["Bold", "and", "crossed", "tags"]),
        ('<meta name="Description" content="A shop"><meta name="viewport" content="wide">', ["A shop"]),
        ('<a href="?title=x" data-title="a" ARIA-LABEL="Close">', ["Close"]),
        ('<input type=submit value="Send"><input type=submit name=a value="b"><input value="c">', ["Send"]),
        ("Jane<br>Mill Lane<br>\nin Oxford", ["Jane", "Mill Lane¤ in Oxford"]),
        (
            "<nav><a>Home</a> | <a>About us</a></nav><span>One</span> <span>phrase</span>",
            ["Home", "About us", "⟨One⟩ ⟨phrase⟩"],
        ),
        ("<![if x]>One<![ y ]><!-- two --><p>Three <a href='", ["One", "Three"]),
        ("<b>" * 2000 + "Deep" + "</b>" * 2000, ["Deep"]),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_where_the_prose_is(source, passages):
    assert prose_in(source, "html") == passages


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("<p>word</p>", "<p>&lt;ä&gt; &amp; \"'</p>"),
        ('<img alt="word">', '<img alt="&lt;ä&gt; &amp; &quot;\'">'),
        ("<img alt='word'>", "<img alt='&lt;ä&gt; &amp; \"&#39;'>"),
        ("<img alt=word>", '<img alt="&lt;ä&gt; &amp; &quot;\'">'),
        ("<p>w&auml;rd", "<p>&lt;&auml;&gt; &amp; \"'"),
        ("<meta charset=latin1>word", "<meta charset=latin1>&lt;&#228;&gt; &amp; \"'"),
    ],
)
def test_what_the_model_writes_stays_text(source, expected):
    assert translate(source, "html", saying("<ä> & \"'")) == expected


def test_the_page_names_its_new_language():
    page = '<html lang="en" xml:lang=en><q lang="fr">oui</q>'
    output = translate(page, "html", changing(str.upper), language="de")
    assert output == '<html lang="de" xml:lang=de><q lang="fr">OUI</q>'
