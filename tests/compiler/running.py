"""Small programs round a few lines of P4, and running packet tests on either switch."""

from pathlib import Path

from compiler.real_bmv2 import run_on_bmv2

from mrclab.stf.runner import run_script
from mrclab.stf.script import read_script
from mrclab.switch import Switch, load_pipeline

FOLDER = Path(__file__).with_name("programs")
START, REST = ((FOLDER / name).read_text() for name in ("bytes.inc", "rest.inc"))


def program_text(body="", declared="", top=""):
    """`body` is the ingress's apply block, on the bytes hdr.h.a to hdr.h.d."""
    return f"""{START}{top}
control In(inout headers_t hdr, inout meta_t meta, inout standard_metadata_t std) {{
    {declared}
    apply {{
        {body}
    }}
}}
{REST}"""


def run_on(switch, program, test):
    if switch == "bmv2":
        return run_on_bmv2(program, read_script(test))
    return run_script(Switch(load_pipeline(program.json_path.read_text())), read_script(test))
