"""Each of these once passed `check`, met a target, or showed no difference."""

import io
import json
import shutil

import pytest

import tidl_logparse as tl
from tests.support.artifacts import NET_BIN, artifact_files, binary_files, write_files
from tests.support.console import runtime_log
from tests.support.network import chain, detector
from tests.support.samples import SAMPLES

TRACEBACK = 'Traceback (most recent call last):\n  File "compile.py", line 3, in <module>\nNameError: name "x"\n'
NEVER_STARTED = [TRACEBACK, "Killed\n", "bash: line 1: python: command not found\n", "", "Downloading ...\n"]


@pytest.fixture
def build(tmp_path):
    return shutil.copytree(SAMPLES / "8bit", tmp_path / "build")


@pytest.fixture
def failures(cli):
    """The messages of the gates that failed, by their metrics."""

    def run(*arguments):
        result = cli("check", *arguments, "--json")
        failed = {}
        for gate in json.loads(result.out)["gates"]:
            if gate["status"] == "failed":
                failed[gate["metric"]] = failed.get(gate["metric"], "") + gate["message"]
        assert result.code == bool(failed)
        return failed

    return run


@pytest.mark.parametrize("text", NEVER_STARTED)
@pytest.mark.parametrize("name", ["run.log", "import.log", "tidl_compile.log"])
def test_old_artifacts_do_not_excuse_a_compile_that_never_started(build, failures, name, text):
    (build / "run.log").unlink()
    (build / name).write_text(text)
    assert f"{name} shows no compile" in failures(build)["verdict"]


def test_an_old_good_log_does_not_excuse_a_new_empty_one(build, failures):
    (build / "compile.log").write_text("")
    assert "log" in failures(build)


@pytest.mark.parametrize("text", [TRACEBACK, "Killed\n", "APP: Init ... !!!\n"])
def test_a_log_that_the_user_names_must_show_a_compile(build, failures, tmp_path, text):
    (tmp_path / "output").write_text(text)
    assert "output shows no compile" in failures(tmp_path / "output", build / "artifacts")["log"]


@pytest.mark.parametrize("name", ["notes.txt", "train.log"])
def test_an_unrelated_text_file_is_harmless(build, failures, name):
    (build / name).write_text(TRACEBACK)
    assert failures(build) == {}


def test_a_folder_needs_its_final_net_bin_and_a_log_alone_does_not(build, failures):
    (build / NET_BIN).unlink()
    assert "net.bin" in failures(build)["files"]
    next(build.rglob("*io_1.bin")).unlink()
    assert "no final net.bin" in failures(build)["files"]
    assert failures(build / "run.log") == {}


@pytest.mark.parametrize("zeros", [300, 5_000, 30_000, 90_000])
def test_a_net_bin_whose_tail_is_zeros_fails(build, failures, zeros):
    content = (build / NET_BIN).read_bytes()
    (build / NET_BIN).write_bytes(content[:-zeros] + bytes(zeros))
    assert "damaged" in failures(build)["files"]
    assert tl.read(build / "artifacts").verdict == "unknown"


@pytest.mark.parametrize("name", ["deeplab-am69a-10.1", "coins-tflite", "alike-with-onnx"])
def test_a_real_net_bin_whose_tail_is_zeros_fails(corpus, tmp_path, failures, name):
    content = next((corpus / "binaries" / name).rglob("*net.bin")).read_bytes()
    (path := tmp_path / "a_tidl_net.bin").write_bytes(content[:-8192] + bytes(8192))
    assert "damaged" in failures(path)["verdict"]


def test_a_crash_ends_a_compile_whatever_begins_the_next(corpus):
    crashed = (corpus / "reports/detector-heads-not-found.log").read_text()
    good = (corpus / "yolox-tda4vm-mixed/run.log").read_text()
    for second in (good, good[good.index("Number of OD backbone") :]):
        assert [run.verdict for run in tl.read_all(io.StringIO(crashed + second))] == ["failed", "compiled"]


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('"name": "logits"', '"name": "scores"', "went from scores to logits"),
        ("        32,\n        32", "        64,\n        64", "went from 1×3×64×64 to 1×3×32×32"),
        ('"uint8"', '"float32"', "went from float32 to uint8"),
        ('"AM62A"', '"AM68A"', "baseline is for AM68A"),
    ],
)
def test_the_build_must_fit_the_baselines_application(cli, failures, tmp_path, old, new, words):
    (saved := tmp_path / "base.json").write_text(cli("summary", "8bit", "--json").out.replace(old, new))
    [(metric, message)] = failures("8bit", "--baseline", saved).items()
    assert words in message
    assert failures("8bit", "--baseline", saved, "--allow", metric) == {}


def test_the_accuracy_may_fall_by_one_point(build, failures, tmp_path):
    def measured(name, accuracy):
        result = f"result:\n  infer_path: a\n  accuracy_top1%: {accuracy}\n  num_subgraphs: 1\n"
        return write_files(shutil.copytree(build, tmp_path / name), {"result.yaml": result})

    baseline = ("--baseline", measured("old", 71.3))
    assert failures(measured("same", 70.3), *baseline) == {}
    assert list(failures(lower := measured("lower", 70.2), *baseline)) == ["accuracy"]
    assert failures(lower, *baseline, "--max-accuracy-drop", 2) == {}
    assert list(failures(build, *baseline)) == ["no-accuracy"]


def test_a_name_that_tidl_ignored_fails(failures, tmp_path):
    net = chain("a", "b")
    write_files(tmp_path, artifact_files(net, outputs="no_such_layer,") | binary_files(net))
    assert "no_such_layer" in failures(tmp_path)["ignored-names"]
    assert failures(tmp_path, "--allow", "ignored-names") == {}


def test_another_networks_net_bin_fails(build, failures):
    write_files(build, {NET_BIN: binary_files(detector(32))[NET_BIN]})
    assert "disagree" in " ".join(failures(build).values())


def test_another_networks_log_lends_no_time(corpus, failures):
    paths = corpus / "yolov5-640", corpus / "mobilenet-tflite/run.log"
    assert tl.read(*paths).overview.est_time_us == tl.read(paths[0]).overview.est_time_us
    assert failures(*paths, "--max-time-us", 2000)


def test_a_failed_log_is_kept_and_the_older_artifacts_are_left_out(build):
    shutil.copy(SAMPLES / "failed.log", build / "run.log")
    run = tl.read(build)
    assert run.verdict == "failed"
    assert run.findings["code"][0] == tl.read(SAMPLES / "failed.log").findings["code"][0]


@pytest.mark.parametrize(
    "remains",
    [
        {"run.log": TRACEBACK},
        {"compile.log": "Killed\n"},
        {"result.yaml": "result:\n  infer_path: a\n  accuracy_top1%: 12.5\n"},
        {
            "err.log": "Please export SOC var to proceed\n",
            "result.yaml": "result:\n  infer_path: a\n  accuracy_top1%: 12.5\n",
        },
    ],
    ids=" ".join,
)
def test_a_model_that_died_in_set_up_is_a_run_of_its_own(build, tmp_path, remains):
    write_files(tmp_path / "dead", remains)
    good, dead = tl.read_all(tmp_path)
    assert good.verdict == "compiled"
    assert good.overview.accuracy_percent is None
    assert dead.overview.name == str(tmp_path / "dead")
    assert dead.verdict != "compiled"


def test_diff_takes_the_last_compile():
    both = (SAMPLES / "failed.log").read_text() + runtime_log(5)
    assert tl.diff(io.StringIO(both), io.StringIO(runtime_log(5))).verdicts == ("compiled", "compiled")


def test_a_limit_on_the_time_holds_at_the_boards_clock(failures):
    # TI's estimate is 16.1 µs at 1,000 MHz, and an AM62A runs at 850 MHz.
    assert "19.0 µs at 850 MHz" in failures("8bit", "--max-time-us", 18)["est_time_us"]
    assert failures("8bit", "--max-time-us", 18, "--clock-mhz", 1000) == {}


@pytest.mark.parametrize(("clock", "meets"), [((), False), (("--clock-mhz", 1000), True)])
def test_a_target_is_judged_at_the_boards_clock(cli, clock, meets):
    target = json.loads(cli("advise", "8bit", "--target-ms", 0.018, *clock, "--json").out)["target"]
    assert target["meets"] is meets
    macs = tl.read(SAMPLES / "8bit").layers.query("layer_type.str.contains('Convolution')")["macs"].sum()
    assert target["floor_8_bit_us"] == pytest.approx(macs / 1024 / (1000 if clock else 850))


@pytest.mark.parametrize(("target_ms", "meets"), [(100, None), (0.1, False)])
def test_a_rough_time_meets_nothing(cli, target_ms, meets):
    arguments = "advise", "import.log", "--target-ms", target_ms
    target = json.loads(cli(*arguments, "--json").out)["target"]
    assert target["meets"] == meets
    assert target["input_size"] is None
    assert "meets" not in cli(*arguments).out


def test_float_against_fixed_point_differs(corpus, cli):
    folder = corpus / "tidl-runs/mobilenet"
    logs = cli("diff", folder / "float/import.log", folder / "8bit/import.log", "--exit-code", columns=300)
    assert logs.code == 1
    assert "only 8bit/import.log ran fixed-point calibration" in logs.out
    builds = cli("diff", folder / "float", folder / "8bit", columns=300).out.split("\n")
    assert builds[0] == "float → 8bit: the layers went from float to 8 bits."
    assert builds[1].startswith("Steps") and "int8 in steps of" in builds[1]


def test_unknown_widths_are_never_no_difference(corpus, cli):
    logs = (corpus / f"tidl-runs/mobilenet/{name}/import.log" for name in ("8bit", "16bit"))
    out = cli("diff", *logs, columns=300).out
    assert "no difference" not in out
    assert "net.bin would give them" in out


def test_the_two_passes_of_a_log_lead_with_what_fixed_point_did(cli):
    first, _, steps = cli("diff", "import.log", columns=200).out.split("\n")[:3]
    assert first.partition(": ")[2] == "the layers went from float to fixed point."
    assert "in steps of" in steps


def test_an_option_that_affects_a_figure_stands_beside_it(cli):
    lines = cli("diff", "8bit", "mixed", columns=200).out.split("\n")
    mark = next(line for line in lines[1:] if "16.1 µs" in line).split()[-1]
    assert any(f"{mark} The runs differ in output_feature_16bit_names_list" in line for line in lines)


def test_every_good_whole_build_passes_alone_and_against_itself(whole_builds, failures):
    good = [path for path in whole_builds if any(path.rglob("*net*.bin"))]
    assert len(good) >= 7
    for path in good:
        assert failures(path) == failures(path, "--baseline", path) == {}, path


@pytest.mark.parametrize("name", ["out.txt", "console.log", "logs/job", "nohup.out"])
@pytest.mark.parametrize("text", [TRACEBACK, "python3: can't open file 'compile.py': [Errno 2] No such file\n"])
def test_a_script_that_could_not_start_fails_under_any_name(build, failures, name, text):
    (build / "run.log").unlink()
    (build / name).parent.mkdir(exist_ok=True)
    (build / name).write_text(text)
    assert "shows no compile" in failures(build)["verdict"]


@pytest.mark.parametrize("has_its_log", [True, False])
def test_the_log_of_a_training_beside_a_good_build_is_no_fault(build, failures, has_its_log):
    if not has_its_log:
        (build / "run.log").unlink()
    (build / "training").mkdir()
    (build / "training/run.log").write_text("epoch 1: loss 0.7\nepoch 2: loss 0.4\n")
    assert failures(build) == {}


@pytest.mark.parametrize(
    "option", ["tensor_bits: 16", "advanced_options:output_feature_16bit_names_list: stage2/block1/reduce"]
)
def test_widths_that_net_bin_does_not_have_fail(build, failures, option):
    for file in (build / "run.log", *build.glob("*.yaml")):
        file.unlink()
    (build / "param.yaml").write_text(f"session:\n  session_name: onnxrt\n  runtime_options:\n    {option}\n")
    assert "net.bin" in failures(build)["widths"]


@pytest.mark.parametrize(("other", "metric"), [("asym", "other-style"), ("8bit-0to255", "other-input-range")])
def test_another_quantisation_than_the_baselines_fails(corpus, failures, cli, tmp_path, other, metric):
    folder = corpus / "fixed-point/resnet18"
    (tmp_path / "saved.json").write_text(cli("summary", folder / "8bit", "--json").out)
    for baseline in (folder / "8bit", tmp_path / "saved.json"):
        assert metric in failures(folder / other, "--baseline", baseline)
        assert metric not in failures(folder / other, "--baseline", baseline, "--allow", metric)
        assert metric not in failures(folder / "8bit", "--baseline", baseline)


def test_the_accuracy_of_a_float_model_is_no_baseline(corpus, failures):
    log = corpus / "yolox-am62a-10.0-16bit/run.log"
    assert failures(log, "--baseline", log, "--allow", "ignored-names") == {}


def test_models_do_not_fit_while_one_is_left_out(tmp_path, cli):
    shutil.copytree(SAMPLES / "8bit", tmp_path / "a")
    shutil.copytree(SAMPLES / "8bit", tmp_path / "b")
    archive = shutil.make_archive(tmp_path / "c", "gztar", SAMPLES / "8bit")
    assert "c.tar.gz is left out" in cli("compare", tmp_path, "--fps", "30").err
    assert cli("compare", tmp_path, "--fps", "30").code == 2
    assert "The models fit" in cli("compare", tmp_path / "a", archive, "--fps", "30").out


@pytest.mark.parametrize("command", [("advise", "--target-ms", "5"), ("advise",), ("compare", "--fps", "30")])
def test_an_soc_that_the_files_contradict_is_refused(cli, command):
    result = cli(*command, "8bit", "--soc", "AM69A")
    assert result.code == 2
    assert "do not hold for AM69A" in " ".join(result.err.split())
