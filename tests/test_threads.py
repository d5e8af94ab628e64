from concurrent.futures import ThreadPoolExecutor

import minnlp
from minnlp import internals

PROMPT = "translate English to German: The house is small."
LINES = [f"We counted {number} birds in the old garden behind the school." for number in range(12)]


def edited(t5):
    with t5.edit(internals.zero("decoder.4.cross_attention.mixed")):
        return t5.generate(PROMPT, max_new_tokens=8).ids


JOBS = [
    lambda t5: [token.id for token in t5.stream(PROMPT)],
    lambda t5: t5.translate(
        LINES, to="fr"
    ),  # enough to make the engine prepare its weights, under the others
    lambda t5: [round(token.log_probability, 2) for token in t5.force(PROMPT, "Das Haus ist klein.")],
    lambda t5: t5.generate(PROMPT, beams=3).ids,
    lambda t5: t5.generate(PROMPT, sample=True, seed=1).ids,
    lambda t5: t5.trace(PROMPT).ids,
    edited,
]


def test_a_new_model_serves_several_threads_at_once_as_it_serves_one(t5):
    shared, released = minnlp.load("t5-small", device="cpu"), []
    shared._engine.after_packing = lambda: released.append(True)
    with ThreadPoolExecutor(len(JOBS)) as pool:
        results = list(pool.map(lambda job: job(shared), JOBS))
    assert results == [job(t5) for job in JOBS]
    assert not released  # the weights' mapping stays, since another thread may be reading it
