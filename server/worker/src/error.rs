//! Why a job failed, and how the server is told.

use setdress_sdk::api::{Code, Problem};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The request cannot be carried out as it stands.
    #[error("{0}")]
    Request(String),
    #[error("{what} is {given}, and the limit is {limit}")]
    Limit { what: &'static str, given: u64, limit: u64 },
    #[error("the worker needs more than its {} MiB of memory (--worker-memory)", .0 >> 20)]
    Memory(u64),
    #[error(transparent)]
    Render(#[from] setdress_render::Error),
    #[error(transparent)]
    Cook(#[from] setdress_cook::CookError),
    #[error(transparent)]
    Compilers(#[from] setdress_cook::CompilersError),
    #[error(transparent)]
    Pack(#[from] setdress_pack::PackError),
    #[error(transparent)]
    Server(#[from] setdress_sdk::Error),
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    #[error("the worker failed on this job: {0}")]
    Panic(#[from] tokio::task::JoinError),
    #[error("the animation could not be encoded: {0}")]
    Png(#[from] png::EncodingError),
    #[error("the animation could not be encoded: {0}")]
    Gif(#[from] gif::EncodingError),
}

pub type Result<T> = std::result::Result<T, Error>;

pub(crate) fn within(what: &'static str, given: u64, limit: u64) -> Result<()> {
    if given > limit { Err(Error::Limit { what, given, limit }) } else { Ok(()) }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        use setdress_render::Error as Render;
        let code = match &error {
            Error::Server(error) => error.code().unwrap_or(Code::Unavailable),
            Error::Limit { .. } | Error::Render(Render::Size { .. } | Render::TooLarge { .. }) => {
                Code::TooLarge
            }
            Error::Render(Render::UnknownCamera { .. } | Render::NothingToFrame(_)) => Code::NotFound,
            Error::Render(Render::NoAdapter | Render::Open { .. } | Render::Device(_)) => Code::Unavailable,
            Error::Memory(_) | Error::Panic(_) => Code::Unavailable,
            _ => Code::Invalid,
        };
        code.because(error)
    }
}
