//! When two types agree: they have the same name and size, and so have all their parts, at the same offsets.
//!
//! The one exception is for SIMD. A library may hold `Vec4` in a register on the host, and in four fields on the GPU.
//! Those agree if the fields lie in lanes of their own type.

use std::fmt::Display;

use super::{Field, Form, Parameter, Type};

/// The error is the first difference, as a sentence.
type Agreement = Result<(), String>;

pub(super) fn contrast(subject: impl Display, [host, device]: [impl Display; 2]) -> String {
    format!("{subject} {host} on the host, and {device} on the GPU")
}

fn same<T: PartialEq + Display>(subject: impl Display, values: [T; 2]) -> Agreement {
    if values[0] == values[1] { Ok(()) } else { Err(contrast(subject, values)) }
}

fn quoted(text: &str) -> String {
    format!("`{text}`")
}

pub(super) fn parameters(host: &Parameter, device: &Parameter) -> Agreement {
    types(&host.name, [&host.data, &device.data])?;
    same(format_args!("`{}` is", host.name), [host, device].map(|parameter| quoted(&parameter.kind)))
}

/// `place` is an expression that leads to the values, such as `x.position[_]`.
fn types(place: &str, pair @ [host, device]: [&Type; 2]) -> Agreement {
    let names = || same(format_args!("`{place}` holds"), pair.map(|ty| quoted(&ty.name)));
    let sizes = || same(format_args!("the size of `{}` is", host.name), pair.map(|ty| ty.size));
    match (&host.form, &device.form) {
        (Form::Array(host), Form::Array(device)) => {
            names().and_then(|()| types(&format!("{place}[_]"), [host, device]))
        }
        (Form::Fields(ours), Form::Fields(theirs)) => {
            names()?;
            let unmatched = unmatched(ours, theirs, "the host").or_else(|| unmatched(theirs, ours, "the GPU"));
            match unmatched {
                None => ours.iter().try_for_each(|ours| fields(place, ours, theirs))?,
                Some(_) if fills_lanes(pair) => {}
                Some(field) => return Err(format!("`{}` has {field}", host.name)),
            }
            sizes()
        }
        _ if fills_lanes(pair) => sizes(),
        _ => names().and_then(|()| sizes()),
    }
}

fn unmatched(fields: &[Field], others: &[Field], side: &str) -> Option<String> {
    let alone = fields.iter().find(|field| others.iter().all(|other| other.name != field.name))?;
    Some(format!("`{}` only on {side}", alone.name))
}

/// Compares a field of the host's with its namesake among the device's.
fn fields(place: &str, host: &Field, device: &[Field]) -> Agreement {
    let place = format!("{place}.{}", host.name);
    device.iter().filter(|device| device.name == host.name).try_for_each(|device| {
        types(&place, [&host.ty, &device.ty])?;
        same(format_args!("the offset of `{place}` is"), [host.offset, device.offset])
    })
}

/// A scalar somewhere in a type.
struct Leaf<'a> {
    offset: u64,
    ty: &'a Type,
    is_lane: bool,
}

fn leaves(ty: &Type, offset: u64, is_lane: bool) -> Vec<Leaf<'_>> {
    match &ty.form {
        Form::Scalar => vec![Leaf { offset, ty, is_lane }],
        Form::Array(element) | Form::Vector(element) => {
            let is_lane = matches!(ty.form, Form::Vector(_));
            let starts = (offset..offset + ty.size).step_by(element.size.max(1) as usize);
            starts.flat_map(|start| leaves(element, start, is_lane)).collect()
        }
        Form::Fields(fields) => fields.iter().flat_map(|it| leaves(&it.ty, offset + it.offset, is_lane)).collect(),
    }
}

/// Whether one type is all SIMD registers, and each scalar of the other is in a lane of its own type.
///
/// x86 has one type of register for integers of all widths, so any integer fits any integer's lane.
fn fills_lanes([host, device]: [&Type; 2]) -> bool {
    let fits = |scalar: &Leaf, lane: &Leaf| {
        let are_integers = [scalar, lane].iter().all(|leaf| leaf.ty.name.starts_with(['i', 'u']));
        (lane.offset..lane.offset + lane.ty.size).contains(&scalar.offset)
            && (are_integers || scalar.ty.name == lane.ty.name)
    };
    let [host, device] = [host, device].map(|ty| leaves(ty, 0, false));
    [(&host, &device), (&device, &host)].into_iter().any(|(lanes, scalars)| {
        !lanes.is_empty()
            && lanes.iter().all(|leaf| leaf.is_lane)
            && scalars.iter().all(|scalar| lanes.iter().any(|lane| fits(scalar, lane)))
    })
}
