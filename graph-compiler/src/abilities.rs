/// What a GPU and its driver can do. Every choice of a newer feature is made from this.
///
/// To test a program as it would run on an older machine, pass lower values to
/// `Device::limited_to`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Abilities {
    /// The driver's CUDA version, as (major, minor).
    pub driver: (u32, u32),
    /// The GPU's compute capability, as (major, minor).
    pub compute: (u32, u32),
    /// How many blocks of a cooperative kernel run at once: the number of multiprocessors.
    pub processors: u32,
    /// The most shared memory that a block can have, in bytes.
    pub shared_memory: u32,
    /// The size of the cache that all processors share, in bytes.
    pub cache: u32,
    /// The peak rate of the GPU's memory, in gigabytes a second.
    pub bandwidth: u32,
    /// Whether the system ends a kernel that runs for long, as it does where the GPU drives a display.
    pub has_watchdog: bool,
    /// Whether the GPU is shared through the Multi-Process Service.
    pub uses_mps: bool,
}

/// Something that plans use where the GPU and its driver allow it.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Feature {
    /// What it is.
    pub name: &'static str,
    /// The least GPU or driver that has it.
    pub needs: &'static str,
    /// Whether these abilities allow it.
    pub is_allowed: bool,
}

impl Abilities {
    /// An H100 with the driver of CUDA 13.0.
    pub const H100: Self = Self {
        driver: (13, 0),
        compute: (9, 0),
        processors: 132,
        shared_memory: 227 << 10,
        cache: 50 << 20,
        bandwidth: 3352,
        has_watchdog: false,
        uses_mps: false,
    };
    /// The least that is supported: a T4 with the driver of CUDA 12.4.
    pub const OLDEST: Self = Self {
        driver: (12, 4),
        compute: (7, 5),
        processors: 40,
        shared_memory: 64 << 10,
        cache: 4 << 20,
        bandwidth: 320,
        ..Self::H100
    };

    /// The optional features. Without one, a graph gives the same results, and may be slower.
    pub fn features(self) -> Vec<Feature> {
        let features = [
            (
                "one conditional node for all the arms of an `if` or a `match`",
                "a driver for CUDA 12.8",
                self.has_switch(false),
            ),
            ("the same around captured work", "a driver for CUDA 13.0", self.has_switch(true)),
            (
                "a cooperative kernel inside a conditional node",
                "a driver for CUDA 12.6, and no MPS",
                self.has_cooperative_bodies(),
            ),
            ("a whole loop in one kernel, however long it runs", "a GPU with no display watchdog", !self.has_watchdog),
            (
                "tiles that keep a grid in registers for a whole loop",
                "a driver for CUDA 12.6, no MPS, and no display watchdog",
                self.has_resident_tiles(),
            ),
            ("a warp's minimum or maximum in one instruction", "sm_80", self.has_warp_reductions()),
            ("repeating small passes, and vectors in shared memory", "sm_80", self.has_async_copies()),
            ("kernels that overlap their predecessors", "sm_90", self.has_programmatic_edges()),
            (
                "small loops in a cluster, with their vectors in its shared memory",
                "sm_90, a driver for CUDA 12.8, and no MPS",
                self.cluster_blocks() > 1,
            ),
            ("fetching rows during a wait", "sm_90", self.has_bulk_prefetch()),
        ];
        features.map(|(name, needs, is_allowed)| Feature { name, needs, is_allowed }).into()
    }

    /// What both allow, but no less than a plan needs.
    #[doc(hidden)]
    pub fn least(self, other: Self) -> Self {
        Self {
            driver: self.driver.min(other.driver).max(Self::OLDEST.driver),
            compute: self.compute.min(other.compute).max(Self::OLDEST.compute),
            processors: self.processors.min(other.processors).max(1),
            shared_memory: self.shared_memory.min(other.shared_memory).max(48 << 10),
            cache: self.cache.min(other.cache).max(1),
            bandwidth: self.bandwidth.min(other.bandwidth).max(1),
            has_watchdog: self.has_watchdog || other.has_watchdog,
            uses_mps: self.uses_mps || other.uses_mps,
        }
    }

    /// The most threads that a processor runs at once.
    pub(crate) fn processor_threads(self) -> u64 {
        match self.compute {
            (7, _) => 1024,
            (8, 0) | (9 | 10, _) => 2048,
            _ => 1536,
        }
    }

    /// The blocks of a cluster that the GPU is sure to have room for, or 1 if plans use none.
    ///
    /// Eight are portable. A GPU of sm_90 or sm_100 has at most eight groups of processors, and a cluster can fill one. A
    /// small GPU keeps half of its processors out of it, so that a grid is still the wider scope.
    pub(crate) fn cluster_blocks(self) -> u64 {
        match self.compute.0 {
            _ if self.compute < (9, 0) || !self.has_ptx_8_6() || self.uses_mps => 1,
            9 | 10 if self.processors > 8 * 15 => 16,
            _ => 1 << (self.processors / 2).clamp(1, 8).ilog2(),
        }
    }

    /// Whether a conditional node can have several bodies.
    ///
    /// Before 13.0 the driver can attach a child graph's nodes to the wrong one of them.
    pub(crate) fn has_switch(self, with_child_graphs: bool) -> bool {
        self.driver >= if with_child_graphs { (13, 0) } else { (12, 8) }
    }

    /// Whether the body of a conditional node can hold a cooperative kernel.
    #[doc(hidden)]
    pub fn has_cooperative_bodies(self) -> bool {
        self.driver >= (12, 6) && !self.uses_mps
    }

    /// Whether tiles can keep a grid in registers for a whole loop, wherever that stands and however long it takes.
    pub(crate) fn has_resident_tiles(self) -> bool {
        self.has_cooperative_bodies() && !self.has_watchdog
    }

    /// Whether one instruction finds a warp's least or greatest integer.
    pub(crate) fn has_warp_reductions(self) -> bool {
        self.compute >= (8, 0)
    }

    /// Whether a copy to shared memory can run in the background.
    pub(crate) fn has_async_copies(self) -> bool {
        self.compute >= (8, 0)
    }

    /// Whether one instruction brings a long run of bytes into the cache.
    pub(crate) fn has_bulk_prefetch(self) -> bool {
        self.compute >= (9, 0)
    }

    /// Whether a bulk copy or a fence can name the block's own shared memory. Every sm_120 has such a driver.
    pub(crate) fn has_ptx_8_6(self) -> bool {
        self.has_bulk_prefetch() && self.driver >= (12, 8)
    }

    /// Whether a kernel can start before its predecessor ends.
    pub(crate) fn has_programmatic_edges(self) -> bool {
        self.compute >= (9, 0)
    }
}
