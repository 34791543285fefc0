//! Which URIs are followed. None reaches the network or an absolute path.

use std::io::ErrorKind;

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use setdress_blob::{LFS_POINTER, is_lfs_pointer};
use setdress_import::search::Search;
use setdress_import::{Problem, Resolver, Result, invalid, path_segments};

/// Which folders a URI may lead to.
#[derive(Clone, Copy, PartialEq)]
pub enum UriScope {
    /// The glTF's folder and below. Any file would pass for a buffer, so a stranger's glTF could
    /// otherwise copy a private one into the level.
    OwnFolder,
    /// Parent folders too, where projects keep shared textures. The caller checks the content.
    ParentFolders,
}

pub fn load(uri: &str, scope: UriScope, resolver: Resolver) -> Result<Vec<u8>> {
    if uri.get(..5).is_some_and(|scheme| scheme.eq_ignore_ascii_case("data:")) {
        return decode_data(uri);
    }
    let path = relative_path(uri, scope)?;
    match resolver(&path) {
        Ok(bytes) if is_lfs_pointer(&bytes) => Err(invalid!("{path:?}: {LFS_POINTER}")),
        Ok(bytes) => Ok(bytes),
        Err(cause) => {
            let may_have_moved = scope == UriScope::ParentFolders && cause.kind() == ErrorKind::NotFound;
            let moved = if may_have_moved { moved_image(&path, resolver) } else { None };
            moved.ok_or_else(|| Problem::Unreadable { path, cause }.into())
        }
    }
}

/// The image of a model that was moved away from it, unless that may well be another model's.
fn moved_image(path: &str, resolver: Resolver) -> Option<Vec<u8>> {
    let (image, doubt) = Search::new("", resolver).image(&[path]).ok()?;
    doubt.is_none().then_some(image)
}

fn decode_data(uri: &str) -> Result<Vec<u8>> {
    const BASE64: GeneralPurpose = GeneralPurpose::new(
        &base64::alphabet::STANDARD,
        GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
    );
    let (header, content) = uri.split_once(',').ok_or_else(|| invalid!("the data URI has no comma"))?;
    let unescaped = || percent_decode_str(content).collect::<Vec<u8>>();
    if !header.to_ascii_lowercase().ends_with(";base64") {
        return Ok(unescaped());
    }
    // Escapes and line breaks are rare, and taking them out costs more than decoding.
    let decoded = BASE64.decode(content).or_else(|_| {
        BASE64.decode(unescaped().into_iter().filter(|byte| !byte.is_ascii_whitespace()).collect::<Vec<_>>())
    });
    decoded.map_err(|error| invalid!("the data URI is not base64: {error}"))
}

fn relative_path(uri: &str, scope: UriScope) -> Result<String> {
    let forbid = |reason| Problem::ForbiddenUri { uri: uri.to_owned(), reason }.into();
    // The checks come after decoding, so that `%2F` and `%2E%2E` hide nothing.
    let decoded = percent_decode_str(uri).decode_utf8().map_err(|_| forbid("its escapes are not UTF-8"))?;
    if decoded.starts_with(['/', '\\']) {
        return Err(forbid("it is an absolute path; put the file beside the glTF and name it relatively"));
    }
    let segments = path_segments(&decoded);
    match segments.first() {
        None => Err(forbid("it names no file")),
        Some(first) if first.contains(':') => Err(forbid(
            "it is an address or an absolute path; put the file beside the glTF and name it relatively",
        )),
        Some(&"..") if scope == UriScope::OwnFolder => {
            Err(forbid("only images may lie outside the glTF's folder"))
        }
        Some(_) => Ok(segments.join("/")),
    }
}

/// The URI of a relative path.
pub fn encode(path: &str) -> String {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');
    utf8_percent_encode(path, ESCAPED).to_string()
}

#[cfg(test)]
mod tests {
    use setdress_import::no_files;

    use super::*;

    #[test]
    fn paths_are_read_as_exporters_write_them() {
        for (uri, path) in [
            ("Box With Spaces.bin", "Box With Spaces.bin"),
            ("a%20b/%E2%9D%A4.bin", "a b/❤.bin"),
            (".\\data\\mesh.bin", "data/mesh.bin"),
            ("a/../100% #1?.bin", "100% #1?.bin"),
        ] {
            assert_eq!(relative_path(uri, UriScope::OwnFolder).unwrap(), path);
            assert_eq!(relative_path(&encode(path), UriScope::OwnFolder).unwrap(), path);
        }
    }

    #[test]
    fn no_uri_leads_to_an_address_or_an_absolute_path() {
        let uris = [
            "https://example.invalid/a",
            "file:///a",
            "/a",
            "%2Fa",
            "\\\\host\\a",
            "C:\\a",
            "./C:/a",
            "a/../c:a",
            "",
        ];
        for uri in uris {
            let error = load(uri, UriScope::ParentFolders, &|path| panic!("{path} was read")).unwrap_err();
            assert!(matches!(error.problem, Problem::ForbiddenUri { .. }), "{uri}: {error}");
        }
    }

    #[test]
    fn only_images_may_leave_the_folder() {
        for uri in ["../a", "b/../../a", "%2E%2E%2Fa", "..\\a"] {
            assert!(relative_path(uri, UriScope::OwnFolder).is_err(), "{uri}");
            assert_eq!(relative_path(uri, UriScope::ParentFolders).unwrap(), "../a");
        }
    }

    #[test]
    fn data_uris_may_be_unpadded_wrapped_or_escaped() {
        for uri in ["data:a/b;base64,aGk=", "DATA:;BASE64,aGk", "data:;base64,aG\r\nk%3D", "data:,h%69"] {
            assert_eq!(load(uri, UriScope::OwnFolder, &no_files).unwrap(), b"hi");
        }
    }
}
