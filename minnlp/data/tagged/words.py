"""Cuts a sentence into words as the Universal Dependencies (UD) treebanks do.

A token is what stands between spaces and punctuation. A few tokens are several words: don't is do n't.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache

import regex

from minnlp.data.sentences import ABBREVIATIONS, BEFORE_NUMBERS, LEADING
from minnlp.data.tagged.conll import multiword_tokens

# English treebanks cut at every hyphen, unless one of these stands before it.
PREFIXES = "e|a|anti|bi|co|counter|cross|de|ex|inter|intra|mid|mis|multi|neo|non|post|pre|pro|re|semi|sub|un"
LETTERS = r"[\p{L}\p{M}\p{N}_\u00ad\u200c\u200d]++"
TOKEN = r"""
    (?i:https?://|www\.) \S*[\w/]                           # a web address
  | [\w.+-]{{1,64}}+ @ \w[\w.-]*\w                          # an e-mail address
  | \w[\w.-]{{0,64}} \. (?i:com|org|net|edu|gov|docx?|xlsx?|pdf|jpg|html?) \b    # a site or a file
  | (?: {abbreviations} | \p{{Lu}} ) \. (?!\.|\w\.|$)       # Dr. and J., but not the sentence's full stop
  | (?: \p{{L}}\. ){{2,}}+ (?!\w)                           # U.S.
  | (?i: {before_numbers} ) \. (?=\ ?\d)                  # No. 5
  | \d{{1,4}} (?: [-/]\d{{2,4}} ){{2}} \b | \d{{3}}-\d{{4}} \b | \d++ (?:/\d++){{1,2}} \b  # dates, telephones
  | \d++ (?: [.,:]\d++ )++                                  # 1,000.5 and 10:30
  | \d++ (?= (?i:[ap]m|k[mg]?|[cm]m|lbs?|ft|mins?|hrs?) \b )    # a number before its unit
  | (?<!\w) [@\#] \p{{L}}\w*                                # a handle or a hashtag
  | {word} (?: (?: ['’] | (?<=\p{{Lu}})&(?=\p{{Lu}}) ) {letters} )*+    # a word, as O'Neill's and AT&T are
  | (?<=\w) ['’][sS] \b | (?<=\ ) ['’] (?:s|\d\ds?) \b    # the 's of U.S.'s, and '90s
  | [:;=] -? [()DP] (?![\w(])  (?<=(?:^|\s)[:;=]-?.)        # a smiley
  | [.!?]++ | -++ | \*++ | =++ | _++ | \+++ | `` | ''      # a run of one kind of mark
  | \p{{Regional_Indicator}}{{1,2}}                         # a flag; \X would recount the flags before it
  | (?!\s) \X                                               # anything else, with its accents
"""
CLITIC = regex.compile(r"(?i)(?<=\w)(?:n['’]t|['’](?:s|m|d|ll|re|ve))$")
COMPOUND = regex.compile(rf"(?!(?:{PREFIXES})-)\p{{L}}+-\p{{L}}+")
FUSED = {"cannot": ["can", "not"], "gonna": ["gon", "na"], "wanna": ["wan", "na"], "gotta": ["got", "ta"]}


@dataclass(frozen=True)
class Conventions:
    """Where treebanks differ. The defaults are the English ones'."""

    multiword: Mapping[str, Sequence[str]] = field(default_factory=FUSED.copy)  # del: de, el
    keeps_hyphens: bool = False

    def __post_init__(self) -> None:
        """They are stored with a tagger, so they may come from a damaged file."""
        if not (isinstance(self.multiword, Mapping) and isinstance(self.keeps_hyphens, bool)):
            raise TypeError("the conventions for cutting words are malformed")
        if not all(isinstance(word, str) for words in self.multiword.values() for word in words):
            raise TypeError("a multiword token is not made of words")


def learn_conventions(lines: Sequence[str], words: Sequence[str]) -> Conventions:
    """Those of a tagged file, given its lines and all of its words."""
    whole = Counter(word.lower() for word in words)
    split = Counter(multiword_tokens(line.lower() for line in lines))
    multiword = {
        token: list(parts)
        for (token, parts), count in reversed(split.most_common())
        if count > whole[token] and not CLITIC.search(token)
    }
    compounds = sum(count for word, count in whole.items() if "-" in word and COMPOUND.fullmatch(word))
    # A lone hyphen may also be a dash, so a treebank that keeps compounds whole still has many of them.
    return Conventions(multiword or FUSED, keeps_hyphens=10 * compounds > whole["-"])


@cache
def token_pattern(keeps_hyphens: bool) -> regex.Pattern[str]:
    word = rf"{LETTERS}(?:-{LETTERS})*+" if keeps_hyphens else rf"(?i:(?:{PREFIXES})-(?=\w))?{LETTERS}"
    pattern = TOKEN.format(
        abbreviations="|".join(map(regex.escape, sorted(LEADING | ABBREVIATIONS))),
        before_numbers="|".join(sorted(BEFORE_NUMBERS)),
        word=word,
        letters=LETTERS,
    )
    # Most tokens are plain letters, and trying that first spares the other patterns.
    return regex.compile(r"\p{L}++(?=[\s,]|$) |" + pattern, regex.VERBOSE)


def split_tokens(sentence: str, conventions: Conventions) -> Iterator[tuple[str, list[str], bool]]:
    """Each token, its words, and whether the next token follows with no space between."""
    for found in token_pattern(conventions.keeps_hyphens).finditer(sentence):
        token, end = found[0], found.end()
        yield token, words_of(token, conventions), bool(sentence[end : end + 1].strip())


def words_of(token: str, conventions: Conventions) -> list[str]:
    if parts := conventions.multiword.get(token.lower()):
        if token.isupper():
            return [part.upper() for part in parts]
        return [parts[0].capitalize() if token[0].isupper() else parts[0], *parts[1:]]
    clitics: list[str] = []
    while not token.isalpha() and len(clitics) < 2 and (clitic := CLITIC.search(token)):  # wouldn't've
        token, clitics = token[: clitic.start()], [clitic[0], *clitics]
    return [token, *clitics]
