/// The position of the element that a kernel is working on. The call passes nothing for it.
#[derive(Clone, Copy, Debug)]
pub struct Index(pub(crate) usize);

impl Index {
    /// An index for calling a kernel as a plain function, as a unit test does.
    pub const fn new(position: usize) -> Self {
        Self(position)
    }

    /// The position, counted from the start of the call's views.
    #[inline(always)]
    pub const fn get(self) -> usize {
        self.0
    }
}
