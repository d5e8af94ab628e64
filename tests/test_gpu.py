"""Everything that runs only on a GPU, against the CPU's plain decoder.  pytest -m gpu"""

import gc
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import pytest
import torch

import minnlp
from minnlp import internals
from minnlp.fast.eligibility import fused_modules_agree
from minnlp.fast.engine import Engine
from minnlp.fast.recording import AttentionRecorder
from minnlp.finetuning.packing import decode_packed, pack
from minnlp.finetuning.speedups import SummedCrossEntropy
from minnlp.testing.models import TINY, random_model
from minnlp.testing.searches import best_ids, decode
from tests.fast.test_engine import SOURCES, assert_same, swap_heads

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.filterwarnings("error:a CUDA graph failed"),  # a fallback would hide the fault
]
MODES = [
    {"scores": False},
    {"beams": 4, "min_new_tokens": 6},
    {"beams": 2, "no_repeat_ngram": 2, "repetition_penalty": 1.3},
    {"sample": True, "seed": 1, "top_p": 0.9},
]
PROMPTS = [f"translate English to German: We counted {number} birds in the garden." for number in range(8)]
each_gpu = pytest.mark.parametrize("device", [f"cuda:{n}" for n in range(max(1, torch.cuda.device_count()))])


@pytest.fixture(scope="module")
def on_gpu():
    return minnlp.load("t5-small", device="cuda")


@each_gpu
@pytest.mark.parametrize("mode", MODES)
def test_batches_and_graphs_equal_the_cpu(mode, device):
    engine, plain = Engine(random_model().to(device), private=True), random_model()
    assert fused_modules_agree(engine.model)
    for sources in (SOURCES, SOURCES[5:6], SOURCES[:1]):
        assert_same(decode(None, sources, engine.run, **mode), decode(plain, sources, **mode))
    assert len(engine._kept.graphs.idle) == 1


def test_threads_capture_and_replay_at_once():
    run, sources = Engine(random_model().cuda(), private=True).run, SOURCES[:8]
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda source: best_ids(decode(None, [source], run))[0], sources))
    assert found == best_ids(decode(random_model(), sources))


def test_no_graph_serves_a_changed_model():
    engine, plain = Engine(random_model().cuda(), private=True), random_model()
    decode(None, SOURCES[9:10], engine.run)
    swap_heads(engine.share_model())
    swap_heads(plain)
    assert_same(decode(None, SOURCES[9:10], engine.run), decode(plain, SOURCES[9:10]))


def test_a_graphs_memory_is_freed_without_the_garbage_collector():
    engine = Engine(random_model().cuda(), private=True)
    decode(None, SOURCES[:1], engine.run, beams=64, max_new_tokens=2000)
    (step,) = engine._kept.graphs.idle.values()
    size, before = step.target.nbytes, torch.cuda.memory_allocated()
    del step
    gc.disable()
    try:
        engine.share_model()
        assert torch.cuda.memory_allocated() <= before - size
    finally:
        gc.enable()


@pytest.mark.parametrize("sources", [SOURCES, SOURCES[:1]])
def test_recorded_attention_equals_the_cpus(sources):
    recorders = []
    for model in (random_model(), random_model().cuda()):
        recorders.append(recorder := AttentionRecorder([(1, 2), (0, 0)]))
        decode(None, sources, partial(Engine(model).run, recorder=recorder), beams=3)
    torch.testing.assert_close(recorders[1].patterns, recorders[0].patterns, atol=1e-3, rtol=0)


@pytest.mark.skipif(
    not torch.cuda.is_available() or torch.cuda.get_device_capability() < (8,), reason="no bf16"
)
def test_bf16_is_close_and_keeps_one_copy_of_the_weights():
    model = random_model(replace(TINY, d_model=256, d_hidden=2048)).cuda()
    runs = [Engine(model, precision, private=True).run for precision in ("fp32", "bf16")]
    decode(None, SOURCES, Engine(model, "bf16").run)  # the libraries take their workspaces
    before = torch.cuda.memory_allocated()
    exact, lossy = (
        [search.finished[0].log_probability for search in decode(None, SOURCES, run, max_new_tokens=1)]
        for run in runs
    )
    assert lossy == pytest.approx(exact, abs=0.3) and lossy != pytest.approx(exact, abs=1e-4)
    assert torch.cuda.memory_allocated() - before < sum(weight.nbytes for weight in model.parameters()) / 10


def test_a_packed_training_step_equals_the_cpus():
    gradients = []
    for device in ("cpu", "cuda"):
        model = random_model().to(device)
        hidden, targets = decode_packed(
            model, pack([(ids, ids[::-1]) for ids in SOURCES], torch.device(device))
        )
        SummedCrossEntropy.apply(hidden, model.head.weight, targets).backward()
        gradients.append(torch.cat([weight.grad.flatten().cpu() for weight in model.parameters()]))
    assert (gradients[1] - gradients[0]).norm() < 1e-3 * gradients[0].norm()


@pytest.mark.parametrize("beams", [1, 4])
def test_t5_small_gives_the_cpus_text_even_inside_autocast(t5, on_gpu, beams):
    expected = [output.text for output in t5.generate(PROMPTS, beams=beams)]
    assert [output.text for output in on_gpu.generate(PROMPTS, beams=beams)] == expected
    with torch.autocast("cuda"):
        assert on_gpu.generate(PROMPTS[0], beams=beams).text == expected[0]
    assert on_gpu.translate("The house is small.", to="de", beams=beams) == "Das Haus ist klein."


def test_streams_scores_and_vectors_equal_the_cpus(t5, on_gpu):
    def compute(model):
        tokens = [*model.stream(PROMPTS[0]), *model.force(PROMPTS, PROMPTS[::-1])[3]]
        return (
            [token.id for token in tokens],
            [token.log_probability for token in tokens],
            model.embed(PROMPTS),
        )

    torch.testing.assert_close(compute(on_gpu), compute(t5), atol=1e-3, rtol=0, check_device=False)


def test_traces_and_analyses_equal_the_cpus(t5, on_gpu):
    def study(model):
        with model.edit(internals.zero("decoder.4.cross_attention.mixed", heads=3)):
            trace = model.trace(PROMPTS[0], beams=2)
        return [
            trace["decoder.3.cross_attention.pattern"],
            internals.logit_lens(model, trace).chosen,
            internals.logit_attribution(model, trace).values,
            internals.sweep(model, PROMPTS[0], trace.ids, internals.zero("decoder.5.*.mixed")).values,
            internals.gradient_times_input(model, trace).values,
        ]

    torch.testing.assert_close(study(on_gpu), study(t5), atol=1e-2, rtol=1e-2)
