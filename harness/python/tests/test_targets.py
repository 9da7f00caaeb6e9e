"""The targets `torch`, `py:` and `hook:`, on the functions in targets/ and on PyTorch's hooks."""

import importlib.util
import sys
from pathlib import Path

import pytest

TARGETS = Path(__file__).parent / "targets"
EXAMPLE = Path(__file__).parents[3] / "examples" / "ring_allreduce.py"
TORCH = Path(importlib.util.find_spec("torch").origin).parent
DEFAULT_HOOKS = TORCH / "distributed" / "algorithms" / "ddp_comm_hooks" / "default_hooks.py"
FEW_CASES = ("--ranks", 2, "--cases", 80)


def spelling(file, name):
    return f"{'hook' if name.endswith('_hook') else 'py'}:{file}:{name}"


def sound(name):
    return spelling(TARGETS / "sound.py", name)


def faulty(name):
    return spelling(TARGETS / "faulty.py", name)


def findings_of(ended):
    return ended.results["targets"][0]["findings"]


def causes_of(ended):
    return {finding["cause"] for finding in findings_of(ended)}


def line_of(text):
    lines = (TARGETS / "faulty.py").read_text().splitlines()
    return f"faulty.py:{next(n for n, line in enumerate(lines, 1) if text in line)}"


def test_the_example_passes_a_sample_that_has_views_and_training(lockstep):
    ended = lockstep("check", spelling(EXAMPLE, "ring_allreduce"), "--ranks", 3, "--strict")
    assert ended.code == 0
    for text in ["3 views", "training", "sampled because the target is slow"]:
        assert text in ended.out


def test_a_function_is_not_blamed_for_what_gloo_does_to_a_view(lockstep):
    ended = lockstep("check", sound("with_op_and_group"), "--ranks", "1,2", "--dtype", "f32,i32")
    assert (ended.code, findings_of(ended)) == (0, [])
    assert "strided views, which it does not take: it passes them to torch.distributed" in ended.out
    assert "communicators" in ended.out


@pytest.mark.parametrize(
    "name", ["returns_a_future", "returns_a_tensor", "returns_works", "reducer.reduce"]
)
def test_each_way_of_giving_a_result_passes(lockstep, name):
    assert lockstep("check", sound(name), "--ranks", 3, "--cases", 40, "--strict").code == 0


def test_what_a_function_declines_is_skipped_but_cannot_pass_alone(lockstep):
    ended = lockstep("check", sound("only_f32"), "--ranks", 4)
    assert ended.code == 0
    assert "other communicators, which it does not take" in ended.out
    assert "strided views, which it does not take: it raised AssertionError" in ended.out
    ended = lockstep("check", sound("only_f32"), *FEW_CASES, "--dtype", "f64")
    assert ended.code == 3
    assert "not judged" in ended.out


def test_gloos_fault_with_views_is_found_and_nothing_else(lockstep):
    ended = lockstep(
        "check", "torch", "--ranks", 3, "--dtype", "f32,i32", "--op", "sum", "--collective", "all"
    )
    assert "all_reduce, reduce_scatter, all_gather, broadcast" in ended.out
    assert ended.code == 1
    assert {finding["property"] for finding in findings_of(ended)} == {"result", "memory"}
    assert all("a view with stride 2" in finding["text"] for finding in findings_of(ended))
    replayed = lockstep("replay", findings_of(ended)[0]["replay"])
    assert replayed.code == 1
    assert "between elements 0 and 1 of the view" in replayed.out


@pytest.mark.parametrize(
    ("name", "cause", "text"),
    [
        ("loses_the_tail", "missing-input", "2 ranks  1 element"),
        ("overruns_by_a_view", "out-of-bounds", "wrote past the end"),
        ("reads_past_the_end", "out-of-bounds", line_of("ctypes.memmove")),
        ("raises_on_one_rank", "error-returned", f"{line_of('raise ValueError')}: an awkward"),
        ("leaves_a_child_and_ends", "exit", "rank 1 ended with status 7"),
        ("ignores_the_op", "wrong-operator", "that is the sum"),
        ("forgets_to_wait", "request-left-open", "still under way"),
        ("undivided_hook", "wrong-operator", "that is the sum"),
        ("list_hook", "error-returned", "DDP needs a single tensor"),
        ("raising_callback_hook", "error-returned", line_of("done.value()[1]")),
    ],
)
def test_a_mistake_is_named(lockstep, name, cause, text):
    ended = lockstep("check", faulty(name), "--ranks", 2, "--cases", 30, "--dtype", "f32")
    assert (ended.code, causes_of(ended)) == (1, {cause})
    assert text in findings_of(ended)[0]["text"]


@pytest.mark.parametrize(
    ("name", "ranks", "text"),
    [
        ("reduces_a_copy", "2", "a view with stride 2"),
        ("ignores_the_group", "1,2", "on the even and the odd ranks apart"),
        ("shared_scratch_hook", "2", "in 2 buckets"),
    ],
)
def test_a_sample_has_the_rarer_kinds_of_call(lockstep, name, ranks, text):
    ended = lockstep("check", faulty(name), "--ranks", ranks, "--dtype", "f32", "--no-training")
    assert ended.code == 1
    assert text in findings_of(ended)[0]["text"]


def test_a_hang_shows_each_ranks_line(lockstep):
    limits = ("--timeout", 0.4, "--launch-timeout", 20)
    ended = lockstep("check", faulty("sleeps_at_length_3"), "--ranks", 2, "--dtype", "f32", *limits)
    assert (ended.code, causes_of(ended)) == (1, {"hang"})
    assert f"{line_of('time.sleep')} `time.sleep(1e6)`" in ended.out
    assert "`dist.all_reduce(tensor)`" in ended.out


def test_ranks_draw_different_random_numbers(lockstep):
    ended = lockstep("check", faulty("rounds_at_random"), *FEW_CASES, "--lossy", "bf16")
    assert (ended.code, causes_of(ended)) == (1, {"ranks-differ"})


def test_a_hook_that_casts_before_it_divides_is_warned_of(lockstep):
    flags = ("--ranks", 2, "--lossy", "f16", "--dtype", "f32", "--strict")
    ended = lockstep("check", spelling(DEFAULT_HOOKS, "fp16_compress_hook"), *flags)
    assert (ended.code, causes_of(ended)) == (1, {"overflow"})
    assert "the mean fits in f16" in ended.out
    assert lockstep("check", sound("divides_then_casts_hook"), *flags).code == 0


def test_a_hook_may_wait_for_the_last_bucket(lockstep):
    ended = lockstep("check", sound("deferring_hook"), "--ranks", 3, "--dtype", "f32,bf16")
    assert ended.code == 0
    assert "6 buckets" in ended.out


def test_the_trainers_judge_a_hook(lockstep):
    flags = ("--ranks", 3, "--strategy", "fsdp")
    assert lockstep("train", "--allreduce", sound("mean_hook"), *flags).code == 0
    ended = lockstep("train", "--allreduce", faulty("undivided_hook"), *flags)
    assert ended.code == 1
    assert ended.results["findings"][0]["property"] == "gradient-equivalence"


def test_bench_times_the_right_targets_and_not_the_wrong_one(lockstep):
    targets = [sound("in_a_ring"), sound("mean_hook"), faulty("undivided_hook")]
    ended = lockstep("bench", *targets, "-b", "4K", "-e", "4K", "-N", 1)
    assert ended.code == 1
    assert {row["target"] for row in ended.results["measurements"]} == set(targets[:2])


@pytest.mark.parametrize(
    ("source", "mend"),
    [
        ("def fn(tensor): pass", "did you mean 'fn'"),
        ("import torch\nimport absent", "ModuleNotFoundError at mine.py:2"),
        ("def f(state, bucket): pass", "hook:FILE.py:NAME"),
    ],
)
def test_a_file_that_holds_no_such_target_is_a_usage_error(lockstep, tmp_path, source, mend):
    (tmp_path / "mine.py").write_text(source)
    ended = lockstep("check", "py:mine.py:f")
    assert ended.code == 2
    assert mend in ended.err


def test_a_missing_pytorch_is_not_a_finding(lockstep, tmp_path):
    (tmp_path / "torch.py").write_text("raise ImportError('no torch here')")
    ended = lockstep("check", "torch", "--env", f"PYTHONPATH={tmp_path}")
    assert ended.code == 3
    assert "--python PATH" in ended.err
    assert "no torch here" in ended.err


def test_a_file_in_a_package_can_import_relatively_and_its_case_replays(lockstep, tmp_path):
    package = tmp_path / "package"
    package.mkdir()
    (package / "__init__.py").write_text("")
    (package / "parts.py").write_text("def nothing(tensor): pass")
    (package / "random.py").write_text("from .parts import nothing")
    ended = lockstep("check", "py:package/random.py:nothing", "--ranks", 2, "--cases", 5)
    assert (ended.code, causes_of(ended)) == (1, {"missing-input"})
    saved = findings_of(ended)[0]["replay"]
    assert sys.executable not in (tmp_path / saved).read_text()  # A file must not name a command.
    assert lockstep("replay", saved, "--target", sound("plain")).code == 0
    assert not list(package.glob("__pycache__"))
