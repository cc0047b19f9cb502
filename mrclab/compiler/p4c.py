"""Running the official compiler."""

import re
import shlex
import subprocess
import tempfile
from pathlib import Path

from mrclab.compiler.output import Output
from mrclab.compiler.sources import NO_OPTIONS, Preprocessing
from mrclab.errors import InputError

P4C = "p4c-bm2-ss"


def compile_with_p4c(source: Path, options: Preprocessing = NO_OPTIONS) -> Output:
    with tempfile.TemporaryDirectory() as scratch:
        pipeline, info = Path(scratch) / "out.json", Path(scratch) / "out.p4info.txtpb"
        # p4c hands the file's name to a shell, so it gets a plain one that includes the real one.
        plain = re.fullmatch(r"[\w. -]+", source.name) is not None
        name = f"./{source.name}" if plain else str(Path(scratch) / "main.p4")
        (Path(scratch) / "main.p4").write_text(f'#include "{source.resolve()}"\n', encoding="utf-8")
        command = [P4C, "-o", str(pipeline), "--p4runtime-files", str(info), name]
        # These reach that shell too.
        command += [f"-D{shlex.quote(define)}" for define in options.defines]
        command += [f"-I{shlex.quote(f'./{folder}')}" for folder in options.folders_from(source)]
        done = subprocess.run(command, cwd=source.parent, capture_output=True, errors="replace", check=False)
        if done.returncode or not pipeline.exists():
            is_old = re.search(r"\b(clone3|resubmit|recirculate): unknown extern", done.stderr)
            hint = f"\nThis p4c no longer has {is_old[1]}(). Try --compiler builtin." if is_old else ""
            raise InputError(f"{source} does not compile:\n{done.stderr.strip()}{hint}")
        # The output names v1model.p4 by its place on this machine.
        text = re.sub(r'"/[^"]*/p4include/', '"', pipeline.read_text(encoding="utf-8"))
        return Output(text, info.read_text(encoding="utf-8"), done.stderr.strip())
