"""Compile times of a project from `cargo ptx new`, beside the same program on plain cudarc. This needs no GPU."""

import itertools
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from .suite import BENCHES, Failure, Row

PLAIN_MANIFEST = """
[package]
name = "plain"
edition = "2024"

[dependencies]
cudarc = { version = "0.19", default-features = false, features = [
    "std", "driver", "nvrtc", "cuda-13000", "fallback-dynamic-loading",
] }
plain-kernels = { path = "kernels" }

[workspace]

[profile.dev.package]
plain-kernels.opt-level = 2
"""


def cargo(folder: Path, *arguments: str | Path) -> float:
    """The seconds that it takes."""
    start = time.monotonic()
    env = {name: value for name, value in os.environ.items() if name != "CARGO_TARGET_DIR"}
    done = subprocess.run(["cargo", *arguments], cwd=folder, env=env, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise Failure(f"cargo {arguments[0]} failed in {folder}:\n{done.stderr}")
    return time.monotonic() - start


def our_kernels(count: int, edit: int) -> str:
    kernel = "#[kernel] pub fn k{0}(x: &f32, y: &mut f32) {{ *y += math::sqrt(*x * {1}.0); }}\n"
    return "#![no_std]\nuse graph_device::prelude::*;\n" + "".join(map(kernel.format, range(count), factors(edit)))


def plain_kernels(count: int, edit: int) -> str:
    """Loops for the host alone: plain cudarc leaves the GPU's code to another compiler."""
    kernel = (
        "pub fn k{0}(x: &[f32], y: &mut [f32]) {{ for (x, y) in x.iter().zip(y) {{ *y += (x * {1}.0).sqrt(); }} }}\n"
    )
    return "".join(map(kernel.format, range(count), factors(edit)))


def factors(edit: int) -> Iterator[int]:
    """An edit changes the first kernel."""
    return itertools.chain([1000 + edit], itertools.count(1))


def our_main(count: int, edit: int) -> str:
    calls = "".join(f"ours_kernels::k{at % 3}(&x, &mut y);\n" for at in range(count))
    return f"""use cuda_graph::prelude::*;
fn main() -> cuda_graph::Result<()> {{
    let device = Device::best()?;
    let (x, mut y) = (device.zeros({edit})?, device.zeros({edit})?);
    cuda_graph! {{ {calls} }}?.instantiate(&device)?.launch()?.wait()
}}"""


def plain_main(count: int, edit: int) -> str:
    launch = "unsafe {{ stream.launch_builder(&kernels[{}]).arg(&x).arg(&mut y).launch(shape) }}?;\n"
    return f"""use cudarc::driver::*;
fn main() -> Result<(), DriverError> {{
    let stream = CudaContext::new(0)?.new_stream()?;
    let module = stream.context().load_module(cudarc::nvrtc::Ptx::from_file("kernels.ptx"))?;
    let kernels = [module.load_function("k0")?, module.load_function("k1")?, module.load_function("k2")?];
    let (x, mut y) = (stream.alloc_zeros::<f32>({edit})?, stream.alloc_zeros::<f32>({edit})?);
    let shape = LaunchConfig::for_num_elems({edit});
    plain_kernels::k0(&[], &mut []);
    {"".join(launch.format(at % 3) for at in range(count))}
    stream.synchronize()
}}"""


@dataclass(frozen=True)
class Project:
    folder: Path
    kernels: Callable[[int, int], str]
    main: Callable[[int, int], str]

    def write_kernels(self, count: int, edit: int) -> None:
        (self.folder / "kernels/src/lib.rs").write_text(self.kernels(count, edit))

    def write_main(self, count: int, edit: int) -> None:
        (self.folder / "src/main.rs").write_text(self.main(count, edit))

    def rebuild(self, write: Callable[[int, int], None], count: int) -> float:
        """The median of three edits."""

        def after(edit: int) -> float:
            write(count, edit)
            return cargo(self.folder, "build")

        return statistics.median([after(edit) for edit in range(1, 5)][1:])

    def times(self) -> dict[str, float]:
        self.write_kernels(3, 0)
        self.write_main(10, 0)
        cargo(self.folder, "fetch")
        return {
            "the first build": cargo(self.folder, "build"),
            "a build with no change": self.rebuild(lambda _count, _edit: None, 0),
            "editing a graph of 500 calls": self.rebuild(self.write_main, 500),
            "editing a graph of 10 calls": self.rebuild(self.write_main, 10),
            "editing one of 3 kernels": self.rebuild(self.write_kernels, 3),
            "editing one of 200 kernels": self.rebuild(self.write_kernels, 200),
        }


def measure() -> list[Row]:
    with tempfile.TemporaryDirectory() as name:
        ours, plain = Path(name, "ours"), Path(name, "plain")
        cargo(BENCHES.parent, "ptx", "new", ours)
        cargo(Path(name), "new", plain)
        cargo(plain, "new", "--lib", "--name", "plain-kernels", "kernels")
        (plain / "Cargo.toml").write_text(PLAIN_MANIFEST)
        our_times = Project(ours, our_kernels, our_main).times()
        plain_times = Project(plain, plain_kernels, plain_main).times()
    return [
        {"job": job, "ours_s": seconds, "plain_s": plain_times[job], "ratio": seconds / plain_times[job]}
        for job, seconds in our_times.items()
    ]
