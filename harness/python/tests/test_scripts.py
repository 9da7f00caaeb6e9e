"""`lockstep train SCRIPT.py` on right scripts, on planted mistakes, and on bad input."""

import os
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

SCRIPTS = Path(__file__).parent / "scripts"
EXAMPLE = Path(__file__).parents[3] / "examples" / "train_tokens.py"
SEEDS = range(1, 1 + int(os.environ.get("LOCKSTEP_SCRIPT_SEEDS", "1")))


@pytest.fixture
def train(lockstep):
    def run(script, words="", *flags):
        return lockstep("train", SCRIPTS / script, *flags, "--", *words.split())

    return run


def outcomes(ended):
    return {check["check"]: check["outcome"] for check in ended.results["checks"]}


def source_line(finding):
    return Path(finding["file"]).read_text().splitlines()[finding["line"] - 1]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    ("script", "words", "ranks", "not_judged"),
    [
        ("loop.py", "accumulate", 2, []),
        ("loop.py", "by-hand workers", 2, []),
        ("loop.py", "zero padded", 3, []),
        ("loop.py", "fsdp", 2, ["replica-identity"]),
        ("with_accelerate.py", "", 2, ["shard-weighting"]),
        ("with_trainer.py", "", 2, []),
        ("with_lightning.py", "", 2, ["shard-weighting"]),
    ],
)
def test_a_right_script_passes(train, seed, script, words, ranks, not_judged):
    ended = train(script, f"{seed} {words}", "--ranks", ranks)
    assert (ended.code, ended.results["verdict"], ended.results["findings"]) == (0, "pass", [])
    assert [name for name, outcome in outcomes(ended).items() if outcome != "held"] == not_judged
    assert ended.results["gradient_relative_error"] < 2e-6
    assert "before and after clipping" in ended.out


# Mistakes that different checks find share a run, which saves importing PyTorch again.
@pytest.mark.parametrize(
    ("words", "named"),
    [
        (
            "no-factor no-set-epoch accumulate no-no-sync",
            {
                "divided-twice": ".backward()",
                "no-new-shuffle": "for batch in loader",
                "synchronised-every-micro-batch": ".backward()",
            },
        ),
        (
            "by-hand no-division no-sampler",
            {"missing-world-scale": "all_reduce(parameter.grad", "no-sampler": "in loader"},
        ),
        (
            "by-hand clips-early seed-by-rank",
            {"clipped-before-reduction": "clip_grad_norm_", "duplicate-samples": "in loader"},
        ),
        (
            "reduces-again rate-by-rank",
            {"learning-rates-differ": "optimizer.step()", "reduced-twice": "all_reduce"},
        ),
        ("by-hand max", {"wrong-operator": "all_reduce(parameter.grad"}),
        ("by-hand no-broadcast", {"no-initial-broadcast": None}),
        ("by-hand forgets-bias", {"gradient-not-reduced": "optimizer.step()"}),
        ("by-hand swapped-order", {"collectives-differ": "all_reduce(parameter.grad"}),
        ("max-on-one-rank", {"collectives-differ": "all_reduce(count"}),
        ("unwrapped", {"unwrapped-model": ".backward()"}),
        ("accumulate off-by-one", {"ended-under-no-sync": ".backward()"}),
        ("skips-update", {"skipped-update": "optimizer.step()"}),
        ("fsdp clips-shard", {"clipped-by-shard-norm": "optimizer.step()"}),
    ],
)
def test_a_mistake_is_named_with_its_line(train, words, named):
    ended = train("loop.py", "1 " + words)
    findings = {finding["cause"]: finding for finding in ended.results["findings"]}
    assert (ended.code, ended.results["verdict"], set(findings)) == (1, "fail", set(named))
    for cause, text in named.items():
        assert text is None or text in source_line(findings[cause])
    if "forgets-bias" in words:
        assert findings["gradient-not-reduced"]["parameter"] == "head.bias"
    if "skips-update" in words:
        assert findings["skipped-update"]["step"] == 1


def test_the_example_fails_in_every_output_and_its_mend_passes(lockstep, tmp_path):
    ended = lockstep("train", EXAMPLE, "--junit", "junit.xml", "--textfile", "metrics.prom")
    (finding,) = ended.results["findings"]
    assert (ended.code, finding["cause"], finding["step"]) == (1, "plain-mean", 0)
    assert finding["weights"] == pytest.approx([1 / 2, 1 / 2])
    assert finding["right_weights"] == pytest.approx([49 / 69, 20 / 69], rel=1e-5)
    assert "the ranks had 49, 20 targets" in finding["notes"]
    readme = (EXAMPLE.parents[1] / "README.md").read_text()
    shown, _ = finding["text"].split("  seen in")
    assert shown.replace(str(EXAMPLE), "examples/train_tokens.py") in readme

    cases = {case.get("name"): case for case in ElementTree.parse(tmp_path / "junit.xml").iter()}
    assert cases["shard-weighting"].find("failure") is not None
    assert cases["gradient-equivalence"].find("skipped") is not None
    metrics = (tmp_path / "metrics.prom").read_text().splitlines()
    assert any('verdict="fail"' in line and line.endswith(" 1") for line in metrics)
    page = subprocess.check_output(
        [os.environ["LOCKSTEP_PROGRAM"], "report", tmp_path / "results.json", "--html", "-"]
    )
    assert b"a mean of the ranks" in page

    mended = lockstep("train", EXAMPLE, "--", "--mend")
    assert (mended.code, set(outcomes(mended).values())) == (0, {"held"})


@pytest.mark.parametrize(
    ("words", "code", "feed", "causes"),
    [
        ("slices", 1, "own", ["plain-mean"]),
        ("", 1, "arguments", ["no-sampler"]),
        ("seed-by-rank", 0, "arguments", []),
        ("seed-by-rank counts-rows", 3, None, []),
    ],
)
def test_a_script_with_no_loader(train, words, code, feed, causes):
    ended = train("no_loader.py", words)
    assert (ended.code, ended.results.get("feed")) == (code, feed)
    assert [finding["cause"] for finding in ended.results["findings"]] == causes


@pytest.mark.parametrize(
    ("word", "code", "causes"),
    [("stream", 0, []), ("long-unsharded", 1, ["no-sampler"]), ("uneven", 1, ["hang"])],
)
def test_loaders_that_the_script_shards_itself(train, word, code, causes):
    ended = train("own_shards.py", word)
    assert (ended.code, [each["cause"] for each in ended.results["findings"]]) == (code, causes)


def test_a_declared_scale_is_accepted_and_checkpoints_are_put_back(train, tmp_path):
    (tmp_path / "old.pt").write_text("weeks of training")
    ended = train("loop.py", "1 no-factor saves", "--gradient-scale", "1/W", "--steps", 2)
    assert (ended.code, ended.results["steps"]) == (0, 2)
    assert (tmp_path / "old.pt").read_text() == "weeks of training"
    assert not (tmp_path / "checkpoint").exists()


@pytest.mark.parametrize(
    ("word", "flags", "code", "reason"),
    [
        ("noisy", [], 3, "random numbers are drawn in the forward pass"),
        ("zero-gradient", ["--allow-skips"], 0, "the gradient is zero"),
        ("raises", ["--allow-skips"], 3, "raise KeyError("),
    ],
)
def test_what_cannot_be_judged_never_passes(train, word, flags, code, reason):
    ended = train("loop.py", "1 " + word, *flags)
    assert (ended.code, ended.results["verdict"], ended.results["findings"]) == (
        code,
        "skipped",
        [],
    )
    assert reason in ended.results["shortfall"]
    assert outcomes(ended)["gradient-equivalence"] == "not judged"


def test_a_mistake_that_one_process_makes_too_is_a_warning(train):
    ended = train("loop.py", "1 accumulate undivided")
    (finding,) = ended.results["findings"]
    assert (ended.code, finding["severity"]) == (0, "warning")
    assert finding["cause"] == "missing-accumulation-scale"


def test_a_hang_shows_the_stack_of_each_rank(train):
    ended = train("loop.py", "1 sleeps", "--timeout", "3s")
    (finding,) = ended.results["findings"]
    assert (ended.code, finding["cause"]) == (1, "hang")
    waiting, sleeping = "\n".join(finding["notes"]).split("rank 1")
    assert "all_reduce(count" in waiting
    assert "time.sleep(1000)" in sleeping


def test_an_interpreter_without_pytorch_is_named(lockstep, tmp_path):
    python = tmp_path / "python"
    python.write_text(f'#!/bin/sh\nexec "{sys.executable}" -S "$@"\n')
    python.chmod(0o755)
    ended = lockstep("train", EXAMPLE, python=python)
    assert ended.code == 3
    assert "cannot import torch" in ended.err
    assert "--python" in ended.err
