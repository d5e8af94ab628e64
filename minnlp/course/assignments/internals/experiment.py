"""Your tools on the real T5.  python experiment.py [SENTENCE]"""

import argparse

from minnlp.api import load
from minnlp.course.checker.mistakes import report_mistakes_plainly
from minnlp.internals.alignment import align
from minnlp.internals.gradients import integrated_gradients
from minnlp.internals.lenses import logit_attribution, logit_lens
from minnlp.internals.patching import patch
from minnlp.internals.sweeps import sweep

if __name__ == "__main__":
    report_mistakes_plainly()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sentence", nargs="?", default="The Queen was in a furious passion.")
    sentence = parser.parse_args().sentence
    t5 = load("t5-small")
    german = t5.trace(f"translate English to German: {sentence}")
    print(german.text, "\n\nthe logit lens's likeliest tokens")
    lens = logit_lens(t5, german)
    for layer, ids in zip(lens.layers, lens.ids[:, :, 0].tolist(), strict=True):
        print(f"{layer:<10}", *(f"{t5.decode([token])[:10]:<10}" for token in ids))

    print("\nthe largest direct shares")
    for part, token, share in logit_attribution(t5, german).top(5):
        print(f"{share:8.2f}  {part} for {token.lstrip('▁')}")
    print("\nthe heads that hurt most to remove")
    for name, head, change in sweep(t5, german.prompt, german.ids).top(5, largest=False):
        print(f"{change:8.2f}  {name.removesuffix('mixed')}{head}")
    for grid in (align(german), integrated_gradients(t5, german)):
        print(
            f"\n{grid.title}:",
            ", ".join(f"{output}/{source}" for output, source in grid.best()).replace("▁", ""),
        )

    french = f"translate English to French: {sentence}"
    print("\nasked for French:   ", t5.generate(french).text)
    with t5.edit(patch("encoder.0.after_feed_forward", german, positions=range(5))):
        print("with German's prefix:", t5.generate(french).text)
