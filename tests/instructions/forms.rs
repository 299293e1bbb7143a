//! The forms of instruction that are compared.

use ptx_ir::{Operation, Type};

/// Some code that sets a result from up to four inputs.
///
/// The inputs are `a` to `d`, and the result is `r`. Each is a register of every width: `%pa`, `%ha`, `%wa` and `%da`.
pub struct Form {
    pub code: String,
    pub inputs: Vec<Type>,
    pub result: Type,
}

pub fn register(ty: Type, name: char) -> String {
    let class = match ty.bits() {
        1 => 'p',
        8 | 16 => 'h',
        32 => 'w',
        _ => 'd',
    };
    format!("%{class}{name}")
}

/// Every choice among the words in braces: `a.{b,c}` gives `a.b` and `a.c`. Alternatives with spaces are left alone.
fn expand(pattern: &str) -> Vec<String> {
    let braces = pattern.match_indices('{').map(|(start, _)| (start, start + pattern[start..].find('}').unwrap()));
    let Some((start, end)) = braces.into_iter().find(|&(start, end)| !pattern[start..end].contains(' ')) else {
        return vec![pattern.to_owned()];
    };
    let choices = pattern[start + 1..end].split(',');
    choices.flat_map(|choice| expand(&format!("{}{choice}{}", &pattern[..start], &pattern[end + 1..]))).collect()
}

/// Instructions whose types follow from their names, by their number of inputs.
const PLAIN: [&str; 4] = [
    "{abs,neg}.{s16,s32,s64,f16,f16x2,bf16,bf16x2,f32,ftz.f32,f64} {not,cnot}.{b16,b32,b64} not.pred
     {popc,clz,brev}.{b32,b64} bfind{,.shiftamt}.{u32,s32,u64,s64}
     {sqrt,rcp}.{rn,rz,rm,rp}.f32 {sqrt,rcp}.rn.{ftz.f32,f64}
     testp.{finite,infinite,number,notanumber,normal,subnormal}.{f32,f64}
     cvt.{u8,s8,u16,s16,u32,s32,u64,s64}.{u8,s8,u16,s16,u32,s32,u64,s64} cvt.sat.{u8,s8,u16,s16}.{u32,s32,s64}
     cvt.rn.{f16,f32,f64}.{u8,s8} cvt.rn.{f16,bf16,f32,f64}.{u16,s16,u32,s32,u64,s64}
     cvt.{rz,rm,rp}.f32.{s32,u64}
     cvt.rzi.{u16,s16,u32,s32,u64,s64}.{f16,f32,f64} cvt.{rni,rmi,rpi}.{s32,u64}.{f32,f64}
     cvt.{rni,rzi,rmi,rpi}.{f16.f16,f32.f32,f64.f64} cvt.{rn,rz,rm,rp}.{f16.f32,f16.f64,f32.f64}
     cvt.{rn,rz}.bf16.f32 cvt.rn.bf16.f64 cvt.{f32.f16,f64.f16,f32.bf16,f64.f32,sat.f32.f32,ftz.f32.f32}
     {sin,cos,ex2,lg2,tanh,sqrt,rsqrt,rcp}.approx.f32 {ex2,lg2,rsqrt}.approx.ftz.f32 rsqrt.approx.f64",
    "{add,sub,mul.lo,mul.hi,div,rem,min,max,shr}.{u16,s16,u32,s32,u64,s64} mul.wide.{u16,s16,u32,s32} {add,sub}.sat.s32
     {and,or,xor}.{pred,b16,b32,b64} shl.{b16,b32,b64} bmsk.{wrap,clamp}.b32 szext.{wrap,clamp}.{u32,s32}
     {add,sub,mul}.rn.{f16,f16x2,bf16,bf16x2,f32,ftz.f32,sat.f32,f64} div.rn.{f32,ftz.f32,f64} {add,sub,mul,div}.{rz,rm,rp}.f32
     {min,max}.{f16,f16x2,bf16,f32,ftz.f32,NaN.f32,f64} copysign.{f32,f64} div.full.f32 cvt.rn.{f16x2,bf16x2}.f32
     setp.{eq,ne,lt,le,gt,ge}.{u16,s16,u32,s32,u64,s64} set.lt.{u32,f32}.{s32,f32} setp.lt.ftz.f32
     setp.{eq,ne,lt,le,gt,ge,equ,neu,ltu,leu,gtu,geu,num,nan}.{f16,f32,f64}",
    "mad.{lo,hi}.{u16,s16,u32,s32,u64,s64} mad.wide.{u16,s16,u32,s32} selp.{b16,b32,b64,f32,f64} prmt.b32
     bfe.{u32,s32,u64,s64} shf.{l,r}.{wrap,clamp}.b32 {dp4a,dp2a.lo,dp2a.hi}.{u32,s32}.{u32,s32}
     fma.rn.{f16,f16x2,bf16,bf16x2,f32,ftz.f32,f64} fma.{rz,rm,rp}.f32 setp.lt.{and,or,xor}.s32",
    "bfi.{b32,b64}",
];

/// Other code, with the types of its result and inputs. `%own` is 8 bytes of global memory, and `%shared` of shared.
const OTHER: [(&str, &str); 22] = [
    ("{add,sub}.cc.u32 %wt, %wa, %wb; addc.u32 %wr, %wc, %wd", "u32 u32 u32 u32 u32"),
    ("{add,sub}.cc.u32 %wt, %wa, %wb; subc.u32 %wr, %wc, %wd", "u32 u32 u32 u32 u32"),
    ("add.cc.s64 %dt, %da, %db; addc.cc.s64 %dt, %dc, %dd; addc.s64 %dr, %dt, 0", "s64 s64 s64 s64 s64"),
    ("sub.cc.s64 %dt, %da, %db; subc.cc.s64 %dt, %dc, %dd; subc.s64 %dr, %dt, 0", "s64 s64 s64 s64 s64"),
    ("mad.lo.cc.u32 %wt, %wa, %wb, %wc; madc.hi.u32 %wr, %wa, %wb, %wd", "u32 u32 u32 u32 u32"),
    ("lop3.b32 %wr, %wa, %wb, %wc, {0x1b,0xe8}", "b32 b32 b32 b32"),
    ("setp.lt.or.s32 %pt|%pr, %wa, %wb, !%pc", "pred s32 s32 pred"),
    ("mov.b64 %dr, {%ha, %hb, %hc, %hd}", "b64 b16 b16 b16 b16"),
    ("mov.b64 {%wt, %wr}, %da", "b32 b64"),
    ("cvt.{s8,u8,s16}.s32 %wr, %wa", "b32 s32"),
    ("st.b64 [%own], %da; ld.{s8,u8,s16,u16,s32} %dr, [%own+4]", "b64 b64"),
    ("shfl.sync.{up,down,bfly,idx}.b32 %wr, %wa, %wb, {31,0,0x181f,0x1800,7}, -1", "b32 b32 u32"),
    ("shfl.sync.{up,down,bfly,idx}.b32 %wt|%pr, %wa, %wb, {31,0x181f}, -1", "pred b32 u32"),
    ("vote.sync.{all,any,uni}.pred %pr, %pa, -1", "pred pred"),
    ("vote.sync.ballot.b32 %wr, !%pa, -1", "b32 pred"),
    ("redux.sync.{add.s32,min.s32,min.u32,max.s32,max.u32,and.b32,or.b32,xor.b32} %wr, %wa, -1", "b32 b32"),
    (
        "st.b32 [%own], %wa; atom.{add.u32,min.s32,min.u32,max.s32,max.u32,inc.u32,dec.u32,and.b32,or.b32,xor.b32,exch.b32} %wt, [%own], %wb; ld.b32 %wr, [%own]",
        "b32 b32 b32",
    ),
    ("st.b64 [%own], %da; atom.{add.u64,min.s64,max.u64} %dt, [%own], %db; ld.b64 %dr, [%own]", "b64 b64 b64"),
    ("st.b32 [%own], %wa; atom.cas.b32 %wt, [%own], %wb, %wc; ld.b32 %wr, [%own]", "b32 b32 b32 b32"),
    ("mov.b64 %dt, {%own,%shared}; st.b32 [%dt], %wa; atom.add.f32 %wt, [%dt], %wb; ld.b32 %wr, [%dt]", "f32 f32 f32"),
    ("mov.b64 %at, {%own,%shared}; st.b64 [%at], %da; atom.add.f64 %dt, [%at], %db; ld.b64 %dr, [%at]", "f64 f64 f64"),
    ("selp.b64 %dt, %own, %shared, %pa; isspacep.{global,shared,local} %pr, %dt", "pred pred"),
];

pub fn all() -> Vec<Form> {
    let plain = PLAIN.iter().zip(1..).flat_map(|(patterns, count)| {
        patterns.split_whitespace().flat_map(expand).map(move |name| {
            let operation = Operation::named(&name);
            let inputs: Vec<_> = (1..=count).map(|at| operation.source_type(at).unwrap()).collect();
            let result = operation.result_type().unwrap();
            let operands: Vec<_> = inputs.iter().zip('a'..).map(|(&ty, name)| register(ty, name)).collect();
            Form { code: format!("{name} {}, {}", register(result, 'r'), operands.join(", ")), inputs, result }
        })
    });
    let other = OTHER.iter().flat_map(|(pattern, types)| {
        expand(pattern).into_iter().map(move |code| {
            let mut types = types.split(' ').map(|name| Type::named(name).unwrap());
            Form { code, result: types.next().unwrap(), inputs: types.collect() }
        })
    });
    plain.chain(other).collect()
}
