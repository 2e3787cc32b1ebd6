"""Runs the test programs of `anywarp check` on a GPU under compute-sanitizer, and prints what each tool says.

    python3 benches/sanitizer.py > tests/clients/answers/compute_sanitizer.tsv

Each row has a program and a case, whether its twin passes on the GPU, and each tool's first message about its bug.
"""

import os
import re
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

SOURCES = Path(__file__).parent.parent / "tests/clients/programs"
PLAIN = ["memory", "races", "streams", "barriers", "values", "dependents", "host", "pools"]
PROGRAMS = {
    **{name: ["-arch=sm_90"] for name in PLAIN},
    "copies": ["-gencode=arch=compute_90a,code=sm_90a"],
    "nested": ["-arch=sm_90", "-rdc=true"],
}
TOOLS = {
    "memcheck": ["--track-stream-ordered-races", "all"],
    "racecheck": [],
    "initcheck": [],
    "synccheck": [],
}
SECONDS = 20
# What a tool says of itself, or of the program's own status.
ASIDES = "SUMMARY|COMPUTE-SANITIZER|not supported by the selected tool|Call to nvtx|application returned an error"
# The bug of this case is that it never ends, which no tool there looks for.
ENDLESS = "spinning"


def output(command: list[str], bug: bool) -> str:
    environment = os.environ | ({"BUG": "1"} if bug else {})
    limited = ["timeout", "--kill-after=2", str(SECONDS), *command]
    done = subprocess.run(
        limited,
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
    return done.stdout + (
        "\n========= (hangs)" if done.returncode in (124, 137, -9) else ""
    )


def build(folder: Path, name: str) -> str:
    source, program = str(SOURCES / f"check_{name}.cu"), str(folder / name)
    subprocess.run(["nvcc", "-lineinfo", *PROGRAMS[name], source, "-o", program, "-lcuda", "-ldl"], check=True)
    return program


def first_message(program: str, case: str, tool: str) -> str:
    leaks = ["--leak-check", "full"] if (case, tool) == ("leak", "memcheck") else []
    text = output(["compute-sanitizer", "--tool", tool, *TOOLS[tool], *leaks, program, case], bug=True)
    messages = [line for line in re.findall(r"(?m)^=+ (\S.*)", text) if not re.search(ASIDES, line)]
    return re.sub(r"0x[0-9a-f]+", "0x...", messages[0]) if messages else "-"


def main(folder: Path) -> None:
    with ThreadPoolExecutor() as pool:
        programs = list(pool.map(lambda name: build(folder, name), PROGRAMS))
    cases = [(program, case) for program in programs for case in reversed(output([program], bug=False).split())]
    print(
        f"# {output(['compute-sanitizer', '--version'], bug=False).strip().splitlines()[-1]}"
    )
    print(
        f"# {output(['nvidia-smi', '--query-gpu=name', '--format=csv,noheader'], bug=False).strip()}"
    )
    print("case", "twin", *TOOLS, sep="\t")
    with ThreadPoolExecutor(12) as pool:
        rows = [
            (
                f"{Path(program).name}/{case}",
                pool.submit(output, [program, case], False),
                [
                    pool.submit(first_message, program, case, tool)
                    for tool in TOOLS
                    if case != ENDLESS and "correct" not in case
                ],
            )
            for program, case in cases
        ]
        for case, twin, messages in rows:
            print(
                case,
                " ".join(twin.result().split()),
                *(message.result() for message in messages),
                sep="\t",
                flush=True,
            )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
