//! Functions with no branch and no call, so that a loop over them is vectorised. Their results are within
//! a few units in the last place.

pub(crate) mod double;
pub(crate) mod single;
