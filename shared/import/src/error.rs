//! Why a file is refused, and where in it.

use std::fmt;

/// A refusal. Nothing of a refused file is imported.
#[derive(Debug, thiserror::Error)]
pub struct Error {
    /// A path into the file such as `meshes[2].primitives[0]`, or empty for the whole file.
    pub place: String,
    pub problem: Problem,
}

impl Error {
    #[cold]
    fn inside(self, property: &dyn fmt::Display) -> Self {
        let joint = if self.place.is_empty() || self.place.starts_with(' ') { "" } else { "." };
        Self { place: format!("{property}{joint}{}", self.place), ..self }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self.place.as_str() {
            "" => write!(formatter, "{}", self.problem),
            place => write!(formatter, "{place}: {}", self.problem),
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Problem {
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    Unsupported(String),
    #[error("{0}")]
    TooLarge(String),
    #[error("the URI {uri:?} is not followed: {reason}")]
    ForbiddenUri { uri: String, reason: &'static str },
    #[error("cannot read {path:?}: {cause}")]
    Unreadable { path: String, cause: std::io::Error },
    #[error("a temporary file failed: {0}")]
    Temporary(#[from] std::io::Error),
    #[error(transparent)]
    Geometry(#[from] setdress_geometry::Error),
}

impl<P: Into<Problem>> From<P> for Error {
    fn from(problem: P) -> Self {
        Self { place: String::new(), problem: problem.into() }
    }
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// An [`Error`] of [`Problem::Invalid`], from format arguments.
#[macro_export]
macro_rules! invalid {
    ($($argument:tt)*) => {
        $crate::Error::from($crate::Problem::Invalid(format!($($argument)*)))
    };
}

/// Builds an error's place from the inside out, as the error travels up.
pub trait AtPlace<T> {
    /// The error is in `property` of whatever the caller is reading.
    fn at(self, property: impl fmt::Display) -> Result<T>;

    /// The error is in entry `index` of the list `property`.
    fn at_entry(self, property: &str, index: usize) -> Result<T>
    where
        Self: Sized,
    {
        self.at(format_args!("{property}[{index}]"))
    }

    /// The error is in an entry of a top-level list, which the caller reached through a reference.
    fn through(self, list: &str, index: usize) -> Result<T>;
}

impl<T, E: Into<Error>> AtPlace<T> for Result<T, E> {
    #[inline]
    fn at(self, property: impl fmt::Display) -> Result<T> {
        self.map_err(|error| error.into().inside(&property))
    }

    fn through(self, list: &str, index: usize) -> Result<T> {
        self.at(format_args!(" -> {list}[{index}]"))
    }
}
