//! Reads the markers' types from the debug info in LLVM IR, where each line is one node:
//!
//! ```text
//! !17 = !DIDerivedType(tag: DW_TAG_member, name: "mass", scope: !15, baseType: !20, size: 32, offset: 96)
//! !20 = !DIBasicType(name: "f32", size: 32, encoding: DW_ATE_float)
//! ```

use std::collections::HashMap;
use std::iter;

use super::{Field, Form, Instance, Parameter, Type};
use crate::error::{Error, Result};
use crate::marker::PREFIX;

pub(super) fn instances(ir: &str) -> Result<Vec<Instance>> {
    let all: HashMap<_, _> =
        ir.lines().filter(|it| it.starts_with('!')).filter_map(|it| it.split_once(" = ")).collect();
    let variables = all.values().filter(|text| text.starts_with("distinct !DIGlobalVariable("));
    let markers = variables.map(|text| Metadata { text, all: &all }).filter(|node| node.name().starts_with(PREFIX));
    let unknown =
        |marker: Metadata| Error::Layouts(format!("rustc's debug info has an unknown form at {}", marker.text));
    let mut instances: Vec<_> = markers.map(|it| instance(it).ok_or_else(|| unknown(it))).collect::<Result<_>>()?;
    instances.sort_by(|a, b| (&a.scope, &a.marker).cmp(&(&b.scope, &b.marker)));
    // A marker that went unread would be a kernel that goes unchecked.
    let is_marker = |line: &&str| line.starts_with('@') && line.split(' ').next().is_some_and(|it| it.contains(PREFIX));
    match ir.lines().filter(is_marker).count() {
        count if count > instances.len() => Err(Error::Layouts("rustc's debug info leaves out some kernels".into())),
        _ => Ok(instances),
    }
}

fn instance(marker: Metadata) -> Option<Instance> {
    let parameters = marker.get("type")?.get("baseType")?;
    let parameter = |field: Metadata| {
        let layout = field.get("baseType")?;
        let kind = without_paths(layout.name().strip_prefix("Layout<")?.strip_suffix('>')?);
        let data = layout.elements().next()?.get("baseType")?.get("baseType")?;
        Some(Parameter { name: field.name().to_owned(), kind, data: read(data, &[])? })
    };
    Some(Instance {
        scope: marker.scope(),
        marker: marker.name().to_owned(),
        arguments: without_paths(parameters.name().trim_start_matches(|it| it != '<')),
        parameters: parameters.elements().filter(Metadata::has_size).map(parameter).collect::<Option<_>>()?,
    })
}

/// `pointers` are those that have been followed to get here.
fn read(node: Metadata, pointers: &[&str]) -> Option<Type> {
    let (mut name, size) = (without_paths(node.name()), node.bytes("size"));
    let base = || read(node.get("baseType")?, pointers);
    let form = match node.value("tag") {
        Some("DW_TAG_array_type") => {
            let element = base()?;
            name = format!("[{}; {}]", element.name, node.elements().next()?.value("count")?);
            Form::Array(element.into())
        }
        Some("DW_TAG_pointer_type") if !pointers.contains(&node.text) => {
            let ty = read(node.get("baseType")?, &[pointers, &[node.text]].concat())?;
            Form::Fields(vec![Field { name: "*".into(), offset: 0, ty }])
        }
        Some("DW_TAG_enumeration_type") => {
            let variant = |it: Metadata| Some(Field { name: it.label("value"), offset: 0, ty: base()? });
            Form::Fields(node.elements().map(variant).collect::<Option<_>>()?)
        }
        Some("DW_TAG_structure_type") if is_vector(node) => {
            let mut lane = node.elements().next()?;
            while let Some(inner) = lane.get("baseType") {
                lane = inner;
            }
            Form::Vector(read(lane, pointers)?.into())
        }
        Some("DW_TAG_structure_type" | "DW_TAG_union_type" | "DW_TAG_variant_part") => {
            // An enum with data holds a variant part, which is no member, but a type that holds the variants.
            let field = |it: Metadata| {
                let ty = read(it.get("baseType").unwrap_or(it), pointers)?;
                Some(Field { name: it.label("extraData"), offset: it.bytes("offset"), ty })
            };
            Form::Fields(node.elements().filter(Metadata::has_size).map(field).collect::<Option<_>>()?)
        }
        _ => Form::Scalar,
    };
    Some(Type { name, size, form })
}

fn is_vector(node: Metadata) -> bool {
    let scope = node.scope();
    scope.starts_with("core::core_arch") || scope.starts_with("core::core_simd")
}

/// Turns `a::B<c::d::E, 3>` into `B<E, 3>`.
fn without_paths(name: &str) -> String {
    let is_in_name = |it: char| it.is_alphanumeric() || "_#{}".contains(it);
    name.split_inclusive("::")
        .map(|piece| piece.strip_suffix("::").map_or(piece, |module| module.trim_end_matches(is_in_name)))
        .collect()
}

#[derive(Clone, Copy)]
struct Metadata<'a> {
    text: &'a str,
    /// The text of every node, by its `!NUMBER`.
    all: &'a HashMap<&'a str, &'a str>,
}

impl<'a> Metadata<'a> {
    /// The text after `key: `, with no quotes. LLVM writes a quote in a string as `\22`.
    fn value(self, key: &str) -> Option<&'a str> {
        let mut rest = self.text.split_once('(')?.1;
        loop {
            let (found, after) = rest.trim_start_matches([',', ' ']).split_once(": ")?;
            let (value, after) = match after.strip_prefix('"') {
                Some(string) => string.split_once('"')?,
                None => after.split_once([',', ')'])?,
            };
            if found == key {
                return Some(value);
            }
            rest = after;
        }
    }

    fn numbered(self, number: &str) -> Option<Self> {
        Some(Self { text: self.all.get(number)?, ..self })
    }

    fn get(self, key: &str) -> Option<Self> {
        self.numbered(self.value(key)?)
    }

    fn name(self) -> &'a str {
        self.value("name").unwrap_or_default()
    }

    /// The name, followed by the discriminant under `key` if there is one.
    fn label(self, key: &str) -> String {
        let discriminant = self.value(key).and_then(|typed| typed.split(' ').next_back());
        discriminant.map_or_else(|| self.name().to_owned(), |value| format!("{} = {value}", self.name()))
    }

    /// LLVM counts in bits, and leaves out a zero.
    fn bytes(self, key: &str) -> u64 {
        self.value(key).and_then(|bits| bits.parse::<u64>().ok()).unwrap_or(0) / 8
    }

    fn has_size(&self) -> bool {
        self.bytes("size") > 0
    }

    fn elements(self) -> impl Iterator<Item = Self> {
        let list = self.get("elements").and_then(|list| list.text.strip_prefix("!{")?.strip_suffix('}'));
        list.unwrap_or_default().split(", ").filter_map(move |number| self.numbered(number))
    }

    /// The path of the item around it, with no `const _`.
    fn scope(self) -> String {
        let scopes = iter::successors(self.get("scope"), |scope| scope.get("scope"));
        let mut names: Vec<_> = scopes.map(Self::name).filter(|&name| name != "_").collect();
        names.reverse();
        names.join("::")
    }
}
