import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import torch

import minnlp
from minnlp.testing import TINY, Case, Mismatch, Passed, check_decoder
from minnlp.testing.strategies import T5_1_1


@pytest.mark.parametrize("config", [TINY, T5_1_1])
def test_a_saved_case_decodes_alike_in_transformers_and_minnlp(config, tmp_path):
    import transformers

    def in_transformers(case):
        folder = case.save(tmp_path / "new" / "folder")
        inputs = transformers.AutoTokenizer.from_pretrained(folder)("5 3 12", return_tensors="pt")
        assert inputs.input_ids.tolist() == case.sources
        return transformers.AutoModelForSeq2SeqLM.from_pretrained(folder).generate(**inputs)[:, 1:]

    case = Case([[5, 3, 12, 1]], seed=4, config=config, beams=3, max_new_tokens=9, no_repeat_ngram=2, end=6)
    assert check_decoder(in_transformers, case) == Passed(1, 0)
    assert check_decoder(lambda case: minnlp.load(case.save(tmp_path)).generate("5 3 12"), case) == Passed(
        1, 0
    )


def test_building_the_model_leaves_the_random_generator_alone():
    before = torch.get_rng_state()
    assert not Case([[3, 1]]).model.training
    assert torch.equal(torch.get_rng_state(), before)


def test_verify_does_not_wait_for_hypothesis():
    code = "import sys, minnlp.testing.verify; sys.exit('hypothesis' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_ctranslate2_differs_as_the_docs_say():
    pytest.importorskip("ctranslate2")
    page = (Path(__file__).parents[2] / "docs/testing.md").read_text(encoding="utf-8")
    adapter, names = re.findall(r"```py\n(.*?)```", page, re.DOTALL)[0], {}
    exec(adapter, names)
    message = next(text for text in re.findall(r"```text\n(.*?)\n```", page, re.DOTALL) if "seed=194" in text)
    case = eval(message.partition("The case: ")[2])
    with pytest.raises(Mismatch) as caught:
        check_decoder(names["with_ctranslate2"], case)
    assert str(caught.value) == message
    assert check_decoder(names["with_ctranslate2"], replace(case, early_stopping=True)) == Passed(1, 0)
