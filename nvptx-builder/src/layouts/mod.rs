//! The check that both builds give each kernel parameter the same type and layout.
//!
//! Only the rustc that compiles the kernel crate for the host knows the host's types. Cargo does not tell a build script
//! which features other packages turn on, and does not run it again when they change. So the check has two halves:
//!
//! 1. The build script reads the types behind the [markers](crate::marker) from the device build's debug info, and
//!    leaves them in `OUT_DIR`.
//! 2. The first `#[kernel]` of the host build runs its own rustc's command again as a [`probe`], reads the same markers
//!    from that, and compares. Each `#[kernel]` then reports what concerns it, at its own parameters.

mod compare;
mod debug_info;
mod features;
mod probe;

use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{env, fs};

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::marker::Disagreement;
use crate::{LAYOUTS_FILE, files};

/// One instance of a kernel.
#[derive(Serialize, Deserialize)]
struct Instance {
    /// The path of the module or function that it is in.
    scope: String,
    marker: String,
    /// Its generic arguments, with their brackets.
    arguments: String,
    parameters: Vec<Parameter>,
}

#[derive(Serialize, Deserialize)]
struct Parameter {
    name: String,
    /// Such as `Slice<f32>` or `Block<256>`.
    kind: String,
    /// The values that it holds or points to.
    data: Type,
}

#[derive(Serialize, Deserialize)]
struct Type {
    /// With no module paths, since a library may keep each target's definition in a module of its own.
    name: String,
    size: u64,
    form: Form,
}

#[derive(Serialize, Deserialize)]
enum Form {
    Scalar,
    Array(Box<Type>),
    /// A SIMD register with lanes of this type.
    Vector(Box<Type>),
    /// The fields that have a size, of a struct or union; an enum's variants; or what a pointer points to.
    Fields(Vec<Field>),
}

#[derive(Serialize, Deserialize)]
struct Field {
    name: String,
    offset: u64,
    ty: Type,
}

/// Leaves the instances in the device build's `ir` for the host build.
pub(crate) fn write(out_dir: &Path, ir: &str) -> Result<()> {
    let text = serde_json::to_string(&debug_info::instances(ir)?).expect("these types have no maps");
    files::write(&out_dir.join(LAYOUTS_FILE), &text)
}

#[derive(Default)]
struct Builds {
    host: Vec<Instance>,
    device: Vec<Instance>,
}

impl Builds {
    /// There are no instances where there was no device build, or where this process makes no program.
    fn read() -> std::result::Result<Self, String> {
        let out_dir = out_dir();
        let device = fs::read_to_string(out_dir.join(LAYOUTS_FILE)).unwrap_or_default();
        if device.is_empty() || !probe::is_possible() {
            return Ok(Self::default());
        }
        let read = || {
            let device = serde_json::from_str(&device).map_err(|error| crate::Error::Layouts(error.to_string()))?;
            Ok(Self { host: debug_info::instances(&probe::run()?)?, device })
        };
        read().map_err(|error: crate::Error| {
            let log = out_dir.join("probe-errors.txt");
            let place = files::write(&log, &error.to_string()).map(|()| format!("see {}", log.display()));
            format!(
                "the kernels' types cannot be compared with the GPU's, {}",
                place.unwrap_or_else(|it| it.to_string())
            )
        })
    }

    /// The device build's form of a host's instance. That is on another line if `cfg` chooses between definitions.
    fn twin(&self, host: &Instance) -> Option<&Instance> {
        let identity = host.marker.trim_end_matches(|it: char| it.is_ascii_digit());
        let twins = self.device.iter().filter(|it| it.scope == host.scope && it.marker.starts_with(identity));
        twins.min_by_key(|twin| twin.marker != host.marker)
    }
}

fn out_dir() -> PathBuf {
    env::var_os("OUT_DIR").unwrap_or_default().into()
}

pub(crate) fn disagreements(marker: &str, kernel: &str) -> std::result::Result<Vec<Disagreement>, String> {
    // A rustc compiles one crate.
    static BUILDS: LazyLock<std::result::Result<Builds, String>> = LazyLock::new(Builds::read);
    static CAUSES: LazyLock<String> = LazyLock::new(|| features::causes(&out_dir()));

    let builds = BUILDS.as_ref().map_err(String::clone)?;
    let mut found = Vec::new();
    for host in builds.host.iter().filter(|host| host.marker == marker) {
        let Some(device) = builds.twin(host) else { continue };
        let mut report = |parameter, subject: &str, difference: String| {
            let (kernel, causes) = (format!("{}::{kernel}{}", host.scope, host.arguments), &*CAUSES);
            let heading = format!("the host and the GPU disagree about {subject} of the kernel `{kernel}`");
            found.push(Disagreement { parameter, message: format!("{heading}\n{difference}\n{causes}") });
        };
        let counts = [host, device].map(|instance| instance.parameters.len());
        if counts[0] != counts[1] {
            report(None, "the parameters", compare::contrast("their number is", counts));
            continue;
        }
        for (position, (host, device)) in host.parameters.iter().zip(&device.parameters).enumerate() {
            if let Err(difference) = compare::parameters(host, device) {
                report(Some(position), &format!("the parameter `{}`", host.name), difference);
            }
        }
    }
    Ok(found)
}
