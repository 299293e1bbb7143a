//! The vocabulary of PTX, as far as this crate knows it. Each word is listed once, with its spelling.

/// Declares an enum of words, and a module with a constant for each that is named as [`op!`](crate::op) writes it.
macro_rules! words {
    ($(#[$doc:meta])* $name:ident in $module:ident { $($variant:ident $constant:ident $text:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum $name {
            $(#[doc = concat!("`", $text, "`")] $variant,)*
        }

        impl $name {
            /// The word that is spelled so.
            pub fn named(text: &str) -> Option<Self> {
                match text {
                    $($text => Some(Self::$variant),)*
                    _ => None,
                }
            }

            /// Its spelling.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $text,)*
                }
            }
        }

        #[allow(non_upper_case_globals, missing_docs, dead_code)]
        pub mod $module {
            $(pub const $constant: super::$name = super::$name::$variant;)*
        }
    };
}

words! {
    /// The first word of an instruction. Those spelled with `graph.` are [markers](crate#markers).
    Opcode in opcodes {
        Abs abs "abs", Activemask activemask "activemask", Add add "add", Addc addc "addc", And and "and",
        Atom atom "atom", Bar bar "bar", Barrier barrier "barrier", Bfe bfe "bfe", Bfi bfi "bfi", Bfind bfind "bfind",
        Bmsk bmsk "bmsk", Bra bra "bra", Brev brev "brev", Brx brx "brx", Call call "call", Clz clz "clz",
        Cnot cnot "cnot", Copysign copysign "copysign", Cos cos "cos", Cp cp "cp",
        Createpolicy createpolicy "createpolicy", Cvt cvt "cvt", Cvta cvta "cvta", Div div "div", Dp2a dp2a "dp2a",
        Dp4a dp4a "dp4a", Ex2 ex2 "ex2", Exit exit "exit", Fence fence "fence", Fma fma "fma",
        Griddepcontrol griddepcontrol "griddepcontrol", Isspacep isspacep "isspacep", Ld ld "ld", Lg2 lg2 "lg2",
        Lop3 lop3 "lop3", Mad mad "mad", Madc madc "madc", Mapa mapa "mapa", Max max "max", Mbarrier mbarrier "mbarrier",
        Membar membar "membar", Min min "min", Mma mma "mma", Mov mov "mov", Mul mul "mul", Nanosleep nanosleep "nanosleep",
        Neg neg "neg", Not not "not", Or or "or", Popc popc "popc", Prefetch prefetch "prefetch", Prmt prmt "prmt",
        Rcp rcp "rcp", Red red "red",
        Redux redux "redux", Rem rem "rem", Ret ret "ret", Rsqrt rsqrt "rsqrt", Selp selp "selp", Set set "set",
        Setp setp "setp", Shf shf "shf", Shfl shfl "shfl", Shl shl "shl", Shr shr "shr", Sin sin "sin",
        Sqrt sqrt "sqrt", St st "st", Sub sub "sub", Subc subc "subc", Szext szext "szext", Tanh tanh "tanh",
        Testp testp "testp", Trap trap "trap", Vote vote "vote", Xor xor "xor",
        In graph_in "graph.in", Out graph_out "graph.out", Panic graph_panic "graph.panic", Body graph_body "graph.body",
        Multiply graph_multiply "graph.multiply", Least graph_least "graph.least", Greatest graph_greatest "graph.greatest",
        Unknown unknown "(unknown)",
    }
}

words! {
    /// The type of an instruction or a variable.
    Type in types {
        Pred pred "pred",
        B8 b8 "b8", B16 b16 "b16", B32 b32 "b32", B64 b64 "b64", B128 b128 "b128",
        U8 u8 "u8", U16 u16 "u16", U32 u32 "u32", U64 u64 "u64",
        S8 s8 "s8", S16 s16 "s16", S32 s32 "s32", S64 s64 "s64",
        F16 f16 "f16", F16x2 f16x2 "f16x2", Bf16 bf16 "bf16", Bf16x2 bf16x2 "bf16x2", F32 f32 "f32", F64 f64 "f64",
    }
}

words! {
    /// A state space. An access that names none is generic.
    Space in spaces {
        Global global "global", Shared shared "shared", SharedCta shared_cta "shared::cta",
        SharedCluster shared_cluster "shared::cluster", Local local "local", Param param "param", Const constant "const",
    }
}

words! {
    /// What `setp` tests. The forms that end in `u` also hold if an operand is NaN.
    Comparison in comparisons {
        Eq eq "eq", Ne ne "ne", Lt lt "lt", Le le "le", Gt gt "gt", Ge ge "ge",
        Equ equ "equ", Neu neu "neu", Ltu ltu "ltu", Leu leu "leu", Gtu gtu "gtu", Geu geu "geu",
        Num num "num", Nan nan "nan",
    }
}

words! {
    /// Any other qualifier.
    Modifier in modifiers {
        Lo lo "lo", Hi hi "hi", Wide wide "wide", Cc cc "cc", Sat sat "sat", Ftz ftz "ftz", Approx approx "approx",
        Full full "full", PropagateNan propagate_nan "NaN",
        Rn rn "rn", Rz rz "rz", Rm rm "rm", Rp rp "rp", Rni rni "rni", Rzi rzi "rzi", Rmi rmi "rmi", Rpi rpi "rpi",
        L l "l", R r "r", Wrap wrap "wrap", Clamp clamp "clamp", Shiftamt shiftamt "shiftamt",
        V2 v2 "v2", V4 v4 "v4", To to "to", Uni uni "uni", Idx idx "idx",
        Up up "up", Down down "down", Bfly bfly "bfly", All all "all", Any any "any", Ballot ballot "ballot",
        And and "and", Or or "or", Xor xor "xor", Add add "add", Min min "min", Max max "max", Inc inc "inc",
        Dec dec "dec", Exch exch "exch", Cas cas "cas", Popc popc "popc",
        Volatile volatile "volatile", Weak weak "weak", Relaxed relaxed "relaxed", Acquire acquire "acquire",
        Release release "release", AcqRel acq_rel "acq_rel", Sc sc "sc",
        Cta cta "cta", Cluster cluster "cluster", Gpu gpu "gpu", Gl gl "gl", Sys sys "sys",
        OwnShared own_shared "sync_restrict::shared::cta", ClusterShared cluster_shared "sync_restrict::shared::cluster",
        Nc nc "nc", Ca ca "ca", Cg cg "cg", Cs cs "cs", NoAllocate no_allocate "L1::no_allocate", Wide256 wide_256 "L2::256B",
        Sync sync "sync", Warp warp "warp", Red red "red", Aligned aligned "aligned", Arrive arrive "arrive",
        Async asynchronous "async", Bulk bulk "bulk", Prefetch prefetch "prefetch", Proxy proxy "proxy",
        CommitGroup commit_group "commit_group", WaitGroup wait_group "wait_group",
        WaitAll wait_all "wait_all", Init init "init", ExpectTx expect_tx "expect_tx", TryWait try_wait "try_wait",
        Parity parity "parity", CompleteTx complete_tx "mbarrier::complete_tx::bytes", Fractional fractional "fractional",
        L2 l2 "L2", EvictFirst evict_first "L2::evict_first", CacheHint cache_hint "L2::cache_hint",
        Wait wait "wait", LaunchDependents launch_dependents "launch_dependents",
        Finite finite "finite", Infinite infinite "infinite", Number number "number", Notanumber notanumber "notanumber",
        Normal normal "normal", Subnormal subnormal "subnormal",
        Row row "row", Col col "col", M8n8k16 m8n8k16 "m8n8k16", M16n8k8 m16n8k8 "m16n8k8",
        M16n8k16 m16n8k16 "m16n8k16", M16n8k32 m16n8k32 "m16n8k32",
    }
}

words! {
    /// A register that the hardware sets. Any other is an [`Operand::Symbol`](crate::Operand::Symbol).
    Special in specials {
        TidX tid_x "%tid.x", TidY tid_y "%tid.y", TidZ tid_z "%tid.z",
        NtidX ntid_x "%ntid.x", NtidY ntid_y "%ntid.y", NtidZ ntid_z "%ntid.z",
        CtaidX ctaid_x "%ctaid.x", CtaidY ctaid_y "%ctaid.y", CtaidZ ctaid_z "%ctaid.z",
        NctaidX nctaid_x "%nctaid.x", NctaidY nctaid_y "%nctaid.y", NctaidZ nctaid_z "%nctaid.z",
        Laneid laneid "%laneid", Clock clock "%clock", Clock64 clock64 "%clock64",
        Globaltimer globaltimer "%globaltimer", DynamicSmemSize dynamic_smem_size "%dynamic_smem_size",
    }
}

impl Type {
    /// Its width. That of a predicate is 1.
    pub const fn bits(self) -> u32 {
        match self {
            Self::Pred => 1,
            Self::B8 | Self::U8 | Self::S8 => 8,
            Self::B16 | Self::U16 | Self::S16 | Self::F16 | Self::Bf16 => 16,
            Self::B32 | Self::U32 | Self::S32 | Self::F32 | Self::F16x2 | Self::Bf16x2 => 32,
            Self::B64 | Self::U64 | Self::S64 | Self::F64 => 64,
            Self::B128 => 128,
        }
    }

    /// Whether it is a signed integer.
    pub const fn is_signed(self) -> bool {
        matches!(self, Self::S8 | Self::S16 | Self::S32 | Self::S64)
    }

    /// Whether it is a float, or a pair of them.
    pub const fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::F16x2 | Self::Bf16 | Self::Bf16x2 | Self::F32 | Self::F64)
    }

    /// The untyped bits of this width, which is 1 or a power of two from 8 to 128.
    pub const fn untyped(bits: u32) -> Self {
        match bits {
            1 => Self::Pred,
            _ => [Self::B8, Self::B16, Self::B32, Self::B64, Self::B128][bits.ilog2() as usize - 3],
        }
    }

    /// The unsigned integer of this width, which is a power of two from 8 to 64.
    pub const fn unsigned(bits: u32) -> Self {
        [Self::U8, Self::U16, Self::U32, Self::U64][bits.ilog2() as usize - 3]
    }

    /// The signed integer of this width, which is a power of two from 8 to 64.
    pub const fn signed(bits: u32) -> Self {
        [Self::S8, Self::S16, Self::S32, Self::S64][bits.ilog2() as usize - 3]
    }

    /// The same kind of integer at another width.
    pub const fn resized(self, bits: u32) -> Self {
        match self {
            _ if self.is_signed() => Self::signed(bits),
            Self::U8 | Self::U16 | Self::U32 | Self::U64 => Self::unsigned(bits),
            _ => Self::untyped(bits),
        }
    }
}

impl Opcode {
    /// Whether it is written as a comment.
    pub const fn is_marker(self) -> bool {
        matches!(self, Self::In | Self::Out | Self::Panic | Self::Body | Self::Multiply | Self::Least | Self::Greatest)
    }
}
