"""Checked by mypy, and never run. An ignore that is not needed is an error, so each one is a test."""

from typing import assert_type

import minnlp
from minnlp.decoding.outputs import Output
from minnlp.internals import Trace
from minnlp.metrics import BleuResult

t5 = assert_type(minnlp.load("t5-small"), minnlp.Pipeline)
assert_type(t5.generate("Hello.", beams=4), Output)
assert_type(t5.generate([5, 1]), Output)
assert_type(t5.generate(["Hello."]), list[Output])
assert_type(t5.generate([[5, 1]]), list[Output])
assert_type(t5.translate("Hello.", to="de", source="en", raw=True, beams=4), str)
assert_type(t5.translate(["Hello."]), list[str])
assert_type(t5.trace("Hello.", beams=4), Trace)
assert_type(minnlp.bleu(["a"], ["a"]), BleuResult)

t5.stream("Hello.", temperature="low")  # type: ignore[arg-type]
t5.generate("Hello.", num_beams=4)  # type: ignore[call-overload]
minnlp.lode("t5-small")  # type: ignore[attr-defined]
