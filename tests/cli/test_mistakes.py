"""A mistake gives one message that names its cause, and changes nothing in the project."""

import os
import shlex
import shutil
import subprocess
import sys

BOX = "search copy --scene simulated_optical --box 0,0,128,128"
MISTAKES = {
    "serach copy": "neither a file nor a command",
    "info absent.tif": "absent.tif",
    "info text.tif": "text.tif",
    "info empty.tif": "empty.tif",
    "info nothing": "nothing",
    f"info {'x' * 300}": "xxx",
    "index copy absent.tif": "absent.tif",
    "index copy text.tif": "text.tif",
    "index copy cut.tif": "cut.tif",
    "index copy nothing": "no imagery",
    "index copy --features gabro": "gabor",
    "index copy --features autoencoder": "must be trained",
    "index copy --tile 0": "tile of 0 px",
    "index copy --tile 64 --stride 128": "gaps",
    "index copy --tile big": "--tile",
    "index copy --device abacus": "abacus",
    "index copy --preset paper": "cm-cbir",
    "index absent": "not a project",
    "index whole.tif whole.tif": "not a project",
    "index . whole.tif": "nor an empty folder",
    "index text.tif/project whole.tif": "text.tif",
    f"index {'x' * 300} whole.tif": "xxx",
    "search copy": "Give the example",
    "search absent --image whole.tif": "not a project",
    "search copy --box 0,0,9,9": "--scene",
    "search copy --scene optical --box 0,0,9,9": "simulated_optical",
    "search copy --scene simulated_sar --box 5000,0,9,9": "outside",
    "search copy --scene simulated_sar --box 0,0,9": "four numbers",
    "search copy --scene simulated_sar --box 0,0,-9,9": "empty",
    "search copy --scene simulated_sar --box 0,0,1e30,9": "pixels",
    "search copy --scene simulated_sar --polygon '0,0 9,9'": "polygon",
    "search copy --scene simulated_sar --polygon '0,0 9,9 18,18'": "no data",
    "search copy --image absent.png": "absent.png",
    "search copy --image text.tif": "text.tif",
    "search copy --image cut.tif": "cut.tif",
    "search copy --image whole.tif --image-modality lidar": "lidar",
    "search copy --saved docks": "no saved search",
    f"{BOX} --in elsewhere": "elsewhere",
    f"{BOX} --top 0": "--top",
    f"{BOX} --since yesterday": "--since",
    f"{BOX} --relevant 7": "ID",
    f"{BOX} --wrong other:0,0,9,9": "other",
    f"{BOX} --wrong simulated_sar:9000,0,9,9": "outside",
    f"{BOX} --feedback magic": "rocchio",
    f"{BOX} --in simulated_optical --transfer magic": "difference",
    f"{BOX} --in simulated_sar --class docks": "docks",
    f"{BOX} --codes centres": "No codes",
    f"{BOX} --threshold nan": "threshold",
    f"{BOX} --save \udcff": "can't be saved",
    f"{BOX} --export hits.docx": "hits.docx",
    f"{BOX} --export absent/hits.csv": "no folder",
    f"{BOX} --export whole.tif": "--overwrite",
    f"{BOX} --export copy/work.json --overwrite": "work.json",
    "scenes copy --remove": "Name the scene",
    "scenes copy other --remove": "other",
    "scenes copy simulated_optical --bands 1 2 9": "band",
    "scenes copy simulated_optical --modality ' '": "needs a name",
    "scenes copy simulated_optical --locate whole.tif": "not the imagery",
    "scenes copy simulated_optical --locate absent.tif": "absent.tif",
    "patches copy --import absent.geojson": "absent.geojson",
    "patches copy --import text.tif": "text.tif",
    "patches copy --export patches.docx": "patches.docx",
    "train copy": "one of --codes",
    "train copy --codes centres": "Draw 2",
    "train copy --codes centres --bits 3": "bits",
    "train copy --codes centres --set colour=red": "colour",
    "train copy --codes centres --set colour": "NAME=VALUE",
    "train copy --codes centres --folder nothing": "nothing",
    "train copy --features gabor": "autoencoder",
    "train copy --transfer difference": "Draw at least",
    "train copy --transfer none": "learned or difference",
    "train copy --transfer learned --offset simulated_optical simulated_sar nan 0": "offset",
    "models copy --import text.tif": "not an rsretrieval model",
    "models copy --import nothing": "nothing",
    "models copy --remove other": "no model 'other'",
    "models copy --export other file": "no model 'other'",
    "models copy --export 'optical 1.5 m and sar 1.5 m' copy/project.json --overwrite": "safetens",
    "evaluate whole.tif": "not a labelled collection",
    "evaluate chips/optical/water": "not a labelled collection",
    "evaluate chips/optical --plot plot.docx": "plot.docx",
    "evaluate chips/optical --codes magic": "centres",
    "evaluate chips/optical --features gabor --codes centres --train-share 2": "share",
    "evaluate chips/optical --features gabor --target whole.tif": "whole.tif",
    "evaluate whole.tif --features gabor --target chips/sar": "no ground in common",
    "evaluate whole.tif --features gabor --target whole.tif": "too little",
    "weights nothing": "does not hold",
    "weights --features gabor": "need no weights",
    "demo --out text.tif": "text.tif",
}


def test_mistakes(
    cli, subtests, gabor_project, copy_of, write_scene, pixels, chip_folders, tmp_path, monkeypatch
):
    copy_of(gabor_project).close()
    monkeypatch.chdir(tmp_path)
    whole = write_scene("whole", pixels["optical"][:, :300, :300]).rename("whole.tif").read_bytes()
    for name, content in {"cut": whole[: len(whole) // 2], "text": b"text", "empty": b""}.items():
        (tmp_path / f"{name}.tif").write_bytes(content)
    (tmp_path / "nothing").mkdir()
    shutil.copytree(chip_folders, "chips")

    def contents():
        files = (path for path in tmp_path.rglob("*") if path.is_file() and path.name != "lock")
        return {path: hash(path.read_bytes()) for path in files}

    for command, cause in MISTAKES.items():
        before = contents()
        with subtests.test(ascii(command[:120])):
            assert cause in cli.fails(*shlex.split(command))
            assert contents() == before


def process(*arguments):
    """As in a pipe on Windows, whose encoding lacks most letters."""
    command = sys.executable, "-m", "rsretrieval_gui", *arguments
    narrow = os.environ | {"PYTHONIOENCODING": "cp1252"}
    return subprocess.run(command, capture_output=True, env=narrow, check=False)


def test_the_process_ends_with_one_line_and_no_traceback(simulated, tmp_path):
    done = process("index", tmp_path, simulated.sar, "--scheduler", "cluster://", "--json")
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (1, b"", 1)


def test_a_name_that_the_console_cannot_show_is_no_error(write_scene, pixels):
    assert b"2048" in process("info", write_scene("东京", pixels["optical"][:, :9])).stdout
