//! `cargo ptx doctor`.

use std::fmt::Display;

use anyhow::{Result, ensure};
use graph_runtime::{Device, Error};
use nvptx_builder::Toolchain;

use crate::nvcc;

/// Fails if a program could not be built, or could not use a GPU that is there.
pub fn run() -> Result<()> {
    let mut report = Report { problems: 0 };
    report.toolchain();
    report.nvcc();
    report.gpus();
    ensure!(report.problems == 0, "{} of the checks failed", report.problems);
    Ok(())
}

struct Report {
    problems: usize,
}

fn line(verdict: &str, subject: &str, text: impl Display) {
    println!("{verdict:8}{subject}: {}", text.to_string().replace('\n', "\n        "));
}

impl Report {
    /// Our errors end with their fix.
    fn check<T>(
        &mut self,
        subject: &str,
        outcome: Result<T, impl Display>,
        describe: impl FnOnce(&T) -> String,
    ) -> Option<T> {
        self.problems += usize::from(outcome.is_err());
        outcome
            .inspect(|it| line("ok", subject, describe(it)))
            .inspect_err(|error| line("problem", subject, error))
            .ok()
    }

    fn toolchain(&mut self) {
        let found = Toolchain::current().map_err(|error| match error {
            nvptx_builder::Error::Rustc(_) => format!("{error}\nhelp: install Rust from https://rustup.rs"),
            _ => error.to_string(),
        });
        let least = env!("CARGO_PKG_RUST_VERSION");
        let recent = found.and_then(|toolchain| {
            let version = toolchain.version();
            let is_recent =
                [version.major, version.minor].into_iter().ge(least.split('.').filter_map(|it| it.parse().ok()));
            if is_recent {
                Ok(toolchain)
            } else {
                Err(format!("{version} is older than {least}\nhelp: run `rustup update`"))
            }
        });
        if let Some(toolchain) = self.check("rustc", recent, |toolchain| toolchain.version().to_string()) {
            self.check("rust-src", toolchain.rust_src(), |library| library.display().to_string());
        }
    }

    fn nvcc(&mut self) {
        let Some(release) = nvcc::release() else { return };
        match nvcc::advice(&release) {
            Some(advice) if !nvcc::decides_for_this_project() => line("note", "nvcc", advice),
            advice => _ = self.check("nvcc", advice.map_or(Ok(release), Err), String::clone),
        }
    }

    fn gpus(&mut self) {
        let count = match Device::gpu_count() {
            Err(Error::NoGpu(cause)) => {
                let help = "graphs run on the CPU device; for a GPU, install an NVIDIA driver of version 550 or later";
                return line("note", "driver", format!("{cause}\nhelp: {help}"));
            }
            count => self
                .check("driver", count, |count| format!("it finds {count} GPU{}", if *count == 1 { "" } else { "s" })),
        };
        for number in 0..count.unwrap_or(0) {
            let describe = |gpu: &Device| {
                let ((major, minor), driver) = (gpu.abilities().compute, gpu.abilities().driver);
                format!("{}, sm_{major}{minor}, with the driver of CUDA {}.{}", gpu.name(), driver.0, driver.1)
            };
            let gpu = self.check(&format!("GPU {number}"), Device::gpu(number), describe);
            for feature in gpu.iter().flat_map(|gpu| gpu.abilities().features()) {
                match feature.is_allowed {
                    true => println!("          allows {}", feature.name),
                    false => println!("          lacks {}, which needs {}", feature.name, feature.needs),
                }
            }
        }
    }
}
