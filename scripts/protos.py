"""Lint the protos and generate their Python stubs.

usage: protos.py generate | check

`check` also fails if the committed stubs are stale, or if the API breaks that of the last release.
"""

import filecmp
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import google.rpc.status_pb2

ROOT = Path(__file__).resolve().parents[1]
STUBS = Path("gridward/v1")
TOOLS = Path(sys.executable).parent
SOURCES = sorted(str(path.relative_to(ROOT / "protos")) for path in ROOT.glob("protos/**/*.proto"))


def stage(folder):
    """Put our protos beside the Google ones that they import, which come from their package."""
    shutil.copytree(ROOT / "protos", folder)
    installed = Path(google.rpc.status_pb2.__file__).parents[1]
    for source in [*installed.glob("api/*.proto"), *installed.glob("rpc/*.proto")]:
        (folder / "google" / source.parent.name).mkdir(parents=True, exist_ok=True)
        shutil.copy(source, folder / "google" / source.parent.name)
    (folder / "google/longrunning").mkdir()
    shutil.copy(
        installed / "longrunning/operations_proto.proto",
        folder / "google/longrunning/operations.proto",
    )


def run(*command, cwd):
    if subprocess.run(command, cwd=cwd).returncode:
        sys.exit(f"failed: {' '.join(map(str, command))}")


def generate(staged, output):
    plugins = [f"--plugin={TOOLS / f'protoc-gen-{name}'}" for name in ("mypy", "mypy_grpc")]
    outputs = [f"--python_out={output}", f"--grpc_python_out={output}"]
    outputs += [f"--mypy_out=quiet:{output}", f"--mypy_grpc_out=quiet:{output}"]
    run(sys.executable, "-m", "grpc_tools.protoc", "-I.", *plugins, *outputs, *SOURCES, cwd=staged)
    (output / STUBS / "__init__.py").write_text('"""Generated from protos/ by `make protos`."""\n')
    for source in SOURCES:
        if "\nservice " not in (staged / source).read_text():
            for unused in (output / STUBS).glob(f"{Path(source).stem}_pb2_grpc.*"):
                unused.unlink()


def check_not_breaking(staged, scratch):
    """Compare with the newest release tag or, if there is none, with the last commit."""
    git = ["git", "-C", ROOT]
    tag = subprocess.run([*git, "describe", "--tags", "--abbrev=0"], capture_output=True, text=True)
    archive = subprocess.run(
        [*git, "archive", f"{tag.stdout.strip() or 'HEAD'}:protos"], capture_output=True
    )
    if archive.returncode:
        print("no committed protos to compare with")
        return
    before = scratch / "before"
    shutil.copytree(staged / "google", before / "google")
    subprocess.run(["tar", "-x", "-C", before], input=archive.stdout, check=True)
    run(TOOLS / "buf", "breaking", "--against", before, cwd=staged)


def main(action):
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        staged, committed = scratch / "protos", ROOT / "shared" / STUBS
        stage(staged)
        run(TOOLS / "buf", "lint", "--path", "gridward", cwd=staged)
        run(TOOLS / "buf", "format", "--diff", "--exit-code", "--path", "gridward", cwd=staged)
        generate(staged, scratch)
        if action == "generate":
            shutil.rmtree(committed, ignore_errors=True)
            shutil.copytree(scratch / STUBS, committed)
            return
        check_not_breaking(staged, scratch)
        difference = filecmp.dircmp(scratch / STUBS, committed)
        if stale := difference.diff_files + difference.left_only + difference.right_only:
            sys.exit(f"stale stubs; run `make protos`: {', '.join(stale)}")


if __name__ == "__main__":
    if sys.argv[1:] not in (["generate"], ["check"]):
        sys.exit(__doc__)
    main(sys.argv[1])
