//! Gives an address to each function and variable of a module.

use std::collections::HashMap;

use ptx_ir::{Body, Datum, Global, Item, Module, Opcode, Operand, Symbol, Type, Variable};

use crate::Refusal;
use crate::code::LINKAGE;
use crate::memory::{CODE, Space, reserve};

/// No space but the global one comes near this size, and its addresses must stay within their range.
const LARGEST: u64 = 1 << 26;

#[derive(Clone, Copy)]
pub(super) enum Place {
    Fixed(Space, u64),
    /// At this offset in the frame of a call.
    Frame(u32),
}

pub(super) struct FrameLayout {
    /// By the variable's number.
    pub places: Vec<Place>,
    pub size: u32,
    pub alignment: u32,
    pub stack: u32,
}

#[derive(Default)]
pub(super) struct Layout {
    pub symbols: HashMap<Symbol, (Space, u64)>,
    pub functions: Vec<FrameLayout>,
    pub parameters: Vec<(usize, usize)>,
    pub static_shared: u32,
}

/// Puts `variable` after `end`, and returns its offset.
fn append(end: &mut u32, variable: &Variable) -> Result<u32, Refusal> {
    let offset = u64::from(*end).next_multiple_of(variable.alignment.clamp(1, LARGEST));
    let fits = variable.len.is_none_or(|len| len < LARGEST) && offset + variable.size() < LARGEST;
    *end = fits.then(|| (offset + variable.size()) as u32).ok_or_else(too_large)?;
    Ok(offset as u32)
}

/// The offsets of the variables that serve only one call, by their numbers. The calls share the bytes up to `end`.
fn overlaid(body: &Body, end: &mut u32) -> Result<HashMap<u32, u32>, Refusal> {
    let (mut offsets, mut shared) = (HashMap::new(), Vec::new());
    for call in body.instructions().filter(|it| it.opcode() == Opcode::Call) {
        let mut own = 0;
        for leaf in call.leaves() {
            if let Operand::Variable(id) = leaf {
                shared.extend(offsets.insert(id.0, append(&mut own, body.variable(*id))?).map(|_| id.0));
            }
        }
        *end = own.max(*end);
    }
    offsets.retain(|id, _| !shared.contains(id));
    Ok(offsets)
}

fn too_large() -> Refusal {
    Refusal::InvalidPtx("a variable is too large".into())
}

fn variables(module: &Module) -> impl Iterator<Item = &Global> {
    module.items.iter().filter_map(|item| if let Item::Variable(global) = item { Some(global) } else { None })
}

impl Layout {
    /// For launches of the function at position `entry`.
    pub fn of(module: &Module, entry: usize) -> Result<Self, Refusal> {
        let mut layout = Self::default();
        for (at, function) in module.functions().enumerate() {
            layout.symbols.insert(function.name.clone(), (Space::Global, CODE + at as u64));
            let frame = layout.frame(function, at == entry)?;
            layout.functions.push(frame);
        }
        // Every variable of no length is the start of the dynamic shared memory, which follows the rest.
        let (mut dynamic, fixed): (Vec<_>, Vec<_>) = variables(module).partition(|it| it.variable.len == Some(0));
        dynamic.sort_by_key(|global| std::cmp::Reverse(global.variable.alignment));
        for Global { name, variable, .. } in fixed.into_iter().chain(dynamic) {
            let place = match variable.space {
                ptx_ir::Space::Shared => (Space::Shared, layout.shared(variable)?),
                _ if variable.len.is_some_and(|len| len >> 32 != 0) => return Err(too_large()),
                _ => (Space::Global, reserve(variable.size() as usize)),
            };
            layout.symbols.insert(name.clone(), place);
        }
        Ok(layout)
    }

    fn shared(&mut self, variable: &Variable) -> Result<u64, Refusal> {
        Ok(Space::Shared.start() + u64::from(append(&mut self.static_shared, variable)?))
    }

    fn frame(&mut self, function: &ptx_ir::Function, is_launched: bool) -> Result<FrameLayout, Refusal> {
        let (mut size, mut locals, mut arguments, mut places) = (0, 0, 0, Vec::new());
        let (variables, overlaid) = (&function.body.variables, overlaid(&function.body, &mut size)?);
        for (variable, id) in variables.iter().zip(0..) {
            let is_argument = is_launched && function.parameters.contains(&Operand::Variable(ptx_ir::VariableId(id)));
            places.push(match variable.space {
                ptx_ir::Space::Shared if function.is_entry && !is_launched => Place::Fixed(Space::Shared, 0),
                ptx_ir::Space::Shared => Place::Fixed(Space::Shared, self.shared(variable)?),
                _ if let Some(&offset) = overlaid.get(&id) => Place::Frame(offset),
                _ if is_argument => {
                    let offset = append(&mut arguments, variable)?;
                    self.parameters.push((offset as usize, variable.size() as usize));
                    Place::Fixed(Space::Parameter, Space::Parameter.start() + u64::from(offset))
                }
                space => {
                    (space == ptx_ir::Space::Local).then(|| append(&mut locals, variable)).transpose()?;
                    Place::Frame(append(&mut size, variable)?)
                }
            });
        }
        let alignment = variables.iter().map(|it| it.alignment).fold(8, u64::max).min(LARGEST) as u32;
        Ok(FrameLayout { places, size, alignment, stack: locals + if function.is_entry { 0 } else { LINKAGE } })
    }

    /// The address and the first bytes of each variable in global memory.
    pub fn globals(&self, module: &Module) -> Result<Vec<(u64, Vec<u8>)>, Refusal> {
        let initialize = |Global { name, variable, values, .. }: &Global| {
            let (size, mut bytes) = (variable.ty.bits().div_ceil(8) as usize, Vec::new());
            for datum in values {
                let value = match *datum {
                    Datum::Number(ref number) => literal(number, variable.ty),
                    Datum::Address { ref symbol, offset, is_generic, byte } => {
                        self.symbols.get(symbol).map(|&(space, at)| {
                            let address = at.wrapping_add_signed(offset).wrapping_add(if is_generic {
                                space.window()
                            } else {
                                0
                            });
                            address.unbounded_shr(8 * byte.unwrap_or(0))
                        })
                    }
                };
                let value =
                    value.ok_or_else(|| Refusal::InvalidPtx(format!("`{name}` has a value that is no constant")))?;
                bytes.extend(&u128::from(value).to_le_bytes()[..size]);
            }
            bytes.resize(variable.size() as usize, 0);
            Ok((self.symbols[name].1, bytes))
        };
        variables(module).filter(|global| self.symbols[&global.name].0 == Space::Global).map(initialize).collect()
    }
}

/// The bits of a number that is used as a `ty`.
pub(super) fn literal(number: &Operand, ty: Type) -> Option<u64> {
    Some(match (number, ty) {
        (&Operand::F64(bits), Type::F32) => (f64::from_bits(bits) as f32).to_bits().into(),
        (&Operand::F32(bits), Type::F64) => f64::from(f32::from_bits(bits)).to_bits(),
        (&Operand::F32(bits), _) => bits.into(),
        (&Operand::F64(bits), _) => bits,
        (&Operand::Integer(value), Type::Pred) => (value != 0).into(),
        (&Operand::Integer(value), _) => value.cast_unsigned(),
        _ => return None,
    })
}
