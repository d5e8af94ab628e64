"""What was done to a sentence, as warnings and for `--json`."""

import json
from collections.abc import Sequence

from minnlp.translation.protect import source_of
from minnlp.translation.sentence import Sentence
from minnlp.translation.words import Word, join_words

QUOTED = 40  # characters of a sentence that a warning shows


def warnings_on(sentence: Sentence) -> list[str]:
    found = list(sentence.warnings())
    source = join_words(unmasked(sentence.words, sentence)) if found else ""
    return [f"{warning}: {source[:QUOTED] + '...' * (len(source) > QUOTED)!r}" for warning in found]


def json_report(sentence: Sentence, line: int) -> str:
    source, target = unmasked(sentence.words, sentence), unmasked(sentence.translation.words, sentence)
    attempts = [
        {
            "method": str(attempt.method),
            "text": join_words(unmasked(attempt.aligned.words, sentence)),
            "coverage": round(attempt.coverage, 2),
            "faults": sorted(fault.name.lower() for fault in attempt.faults),
            "kept": attempt is sentence.best and not sentence.is_left_alone,
        }
        for attempt in sentence.attempts
    ]
    report = {
        "line": line,
        "source": join_words(source),
        "translation": join_words(target),
        "source_words": [word.text for word in source],
        "translation_words": [word.text for word in target],
        "alignment": sentence.translation.links(),
        "protected": [source_of(protected.piece) for protected in sentence.masks.values()],
        "capitals": bool(sentence.capitals),
        "attempts": attempts,
        "warnings": list(sentence.warnings()),
    }
    return json.dumps(report, ensure_ascii=False)


def unmasked(words: Sequence[Word], sentence: Sentence) -> list[Word]:
    masks = sentence.masks
    return [
        Word(" " * bool(space), source_of(masks[text].piece) if text in masks else text)
        for space, text in words
    ]
