"""Runs the test programs of `anywarp check` on a GPU under compute-sanitizer, and prints what each tool says.

    for p in memory races streams; do nvcc -arch=sm_90 -lineinfo tests/clients/programs/check_$p.cu -o $p; done
    python3 benches/sanitizer.py ./memory ./races ./streams > tests/clients/answers/compute_sanitizer.tsv

Each row has a case, whether its twin passes on the GPU, and each tool's first message about its bug.
"""

import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

TOOLS = {
    "memcheck": ["--track-stream-ordered-races", "all"],
    "racecheck": [],
    "initcheck": [],
    "synccheck": [],
}
SECONDS = 20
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


def first_message(program: str, case: str, tool: str) -> str:
    leaks = ["--leak-check", "full"] if (case, tool) == ("leak", "memcheck") else []
    text = output(
        ["compute-sanitizer", "--tool", tool, *TOOLS[tool], *leaks, program, case],
        bug=True,
    )
    messages = [
        line
        for line in re.findall(r"(?m)^=+ (\S.*)", text)
        if not re.search("SUMMARY|COMPUTE-SANITIZER", line)
    ]
    return re.sub(r"0x[0-9a-f]+", "0x...", messages[0]) if messages else "-"


def main() -> None:
    cases = [
        (program, case)
        for program in sys.argv[1:]
        for case in reversed(output([program], bug=False).split())
    ]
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
                case,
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
    main()
