"""The comparison that check_arm.sh runs once it has laid out an aarch64 Python in WORK."""

import json
import os
import subprocess
import sys
from pathlib import Path

# The core's part number and features. onnxruntime reads them from /proc/cpuinfo at import.
CORES = {
    "cortex-a72": ("0xd08", "fp asimd evtstrm crc32 cpuid"),
    "cortex-a76": (
        "0xd0b",
        "fp asimd evtstrm aes pmull sha1 sha2 crc32 atomics fphp asimdhp cpuid asimdrdm lrcpc "
        "dcpop asimddp",
    ),
}
NEAR_THRESHOLD = 0.03


def scan(program: list[str], arguments: list[str | Path], work: Path, **env: str) -> list[dict]:
    command = [*program, "-m", "leafcheck", "scan", "--json", *map(str, arguments)]
    env = {**os.environ, "LEAFCHECK_HOME": str(work), **env}
    env.pop("OPENBLAS_CORETYPE", None)
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True, env=env, cwd=work)
    if done.returncode not in (0, 1, 3):
        sys.exit(f"the scan ended with {done.returncode}: {done.stdout[-400:]}")
    return [json.loads(line) for line in done.stdout.splitlines()]


def emulated(core: str, root: Path) -> list[str]:
    part, features = CORES[core]
    (root / "proc/cpuinfo").write_text(
        "".join(
            f"processor\t: {number}\nFeatures\t: {features}\nCPU implementer\t: 0x41\n"
            f"CPU architecture: 8\nCPU variant\t: 0x0\nCPU part\t: {part}\nCPU revision\t: 1\n\n"
            for number in range(os.cpu_count() or 1)
        )
    )
    return ["qemu-aarch64-static", "-cpu", core, "-L", str(root), str(root / "usr/bin/python3.11")]


def main(data: Path, work: Path) -> None:
    cases = {"no profile": [*sorted(data.glob("leaves/*/test/*/*.jpg"))[::18], "--profile", "none"]}
    for name, folder, step in (("bean", data / "leaves/bean", 8), ("rgbn", data / "rgbn", 6)):
        profile = work / f"{name}.profile"
        calibrate = ["calibrate", "--healthy-dir", folder / "calibrate/healthy", "--out", profile]
        subprocess.run(
            [sys.executable, "-m", "leafcheck", *calibrate], check=True, stdout=subprocess.DEVNULL
        )
        cases[f"x86's {name} profile"] = [
            *sorted(folder.glob("test/*/*"))[::step],
            "--profile",
            profile,
        ]
    wrong = 0
    for core in CORES:
        for label, arguments in cases.items():
            here = scan([sys.executable], arguments, work)
            there = scan(
                emulated(core, work / "root"), arguments, work, PYTHONPATH=str(work / "site")
            )
            pairs = list(zip(here, there, strict=True))
            changed = [ours for ours, theirs in pairs if ours["verdict"] != theirs["verdict"]]
            clear = [one for one in changed if abs((one["score"] or 0) - 1) > NEAR_THRESHOLD]
            drift = max(
                abs(theirs["score"] / ours["score"] - 1)
                for ours, theirs in pairs
                if ours["score"] and theirs["score"]
            )
            print(
                f"{core}, {label}: {len(pairs) - len(changed)} of {len(pairs)} verdicts match; "
                f"scores differ by at most {drift:.1%}",
                flush=True,
            )
            wrong += len(clear)
    sys.exit(f"{wrong} verdicts differ away from the threshold" if wrong else 0)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
