"""Drives waveprobe from Python: each line that is sent gets one line of JSON back."""

import json
import subprocess
from pathlib import Path
from typing import Any

KERNEL = Path(__file__).with_name("ring.hip")
LAUNCH = ["--grid", "2", "--block", "64", "--arg", "u32[128]", "--arg", "u32[128]"]
COMMAND = ["waveprobe", "run", str(KERNEL), *LAUNCH, "--script", "-", "--replies", "json"]

with subprocess.Popen(COMMAND, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as probe:

    def ask(command: str) -> dict[str, Any]:
        assert probe.stdin and probe.stdout
        print(command, file=probe.stdin, flush=True)
        reply: dict[str, Any] = json.loads(probe.stdout.readline())
        assert reply["ok"], reply["error"]
        return reply

    ask("break written if tid == 64")
    assert ask("continue")["stop"]["workgroup"] == [1, 0, 0]
    squares = ask("print square")["lanes"]
    assert squares == [(64 + lane) ** 2 for lane in range(len(squares))]
    ask("quit")
    probe.communicate()

assert probe.returncode == 0
