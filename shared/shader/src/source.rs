//! A shader's files, as their author wrote them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::{fs, io};

use wesl::ModulePath;
use wesl::syntax::{ImportContent, PathOrigin, TranslationUnit};

use crate::link::{AUTHOR, is_engine_module, module_path};
use crate::{Error, Location, Result};

const FILE_BYTES_MAX: usize = 64 * 1024;
pub(crate) const MODULES_MAX: usize = 64;
/// The compilers recurse over brackets, chains of operators and of `else`, so these are bounded.
const NESTING_MAX: usize = 24;
const CHAIN_MAX: usize = 100;

/// A surface shader and the modules that it imports.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ShaderSource {
    /// The file's name, without `.wesl`.
    pub name: String,
    pub text: String,
    /// By path from the shader's folder, without `.wesl`: `lib/noise` is `package::lib::noise`.
    pub modules: BTreeMap<String, String>,
}

impl ShaderSource {
    /// A shader's file, and the modules that it imports from its folder.
    pub fn read(file: &Path) -> io::Result<Self> {
        Self::read_with(file, |path| fs::read(path))
    }

    /// The same from files that `read` gives.
    pub fn read_with(file: &Path, read: impl Fn(&Path) -> io::Result<Vec<u8>>) -> io::Result<Self> {
        let text = |path: &Path| match encoding_rs::UTF_8.decode(&read(path)?) {
            (text, _, false) => Ok(text.into_owned()),
            _ => Err(io::Error::other(format!("{path:?} is not UTF-8"))),
        };
        let module = |name: &str| match text(&file.with_file_name(name)) {
            Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
                Ok(None)
            }
            read => read.map(Some),
        };
        Self::gather(&file.file_stem().unwrap_or_default().to_string_lossy(), text(file)?, module)
    }

    /// The shader with every module that it imports, at any depth. `read` takes a path such as
    /// `lib/noise.wesl`, which never leaves the shader's folder, and gives `None` if there is no such file.
    ///
    /// What is wrong with the files' contents is left for [`Shader::new`](crate::Shader::new) to say.
    pub fn gather(
        name: &str,
        text: String,
        mut read: impl FnMut(&str) -> io::Result<Option<String>>,
    ) -> io::Result<Self> {
        let mut pending = imports(AUTHOR, &text);
        let (mut modules, mut tried) = (BTreeMap::new(), BTreeSet::new());
        while let Some(module) = pending.pop_first().filter(|_| modules.len() <= MODULES_MAX) {
            if tried.insert(module.clone())
                && let Some(text) = read(&format!("{module}.wesl"))?
            {
                pending.extend(imports(&module, &text));
                modules.insert(module, text);
            }
        }
        Ok(Self { name: name.to_owned(), text, modules })
    }

    /// Each module's path and text, the shader's own first.
    pub(crate) fn files(&self) -> impl Iterator<Item = (&str, &str)> {
        let modules = self.modules.iter().map(|(module, text)| (module.as_str(), text.as_str()));
        [(AUTHOR, self.text.as_str())]
            .into_iter()
            .chain(modules.filter(|(module, _)| !is_engine_module(module)))
    }

    /// The file and line of a byte of a module, if that is one of the author's.
    pub(crate) fn place(&self, module: &str, at: usize) -> Option<Location> {
        let (_, text) = self.files().find(|(name, _)| *name == module)?;
        let line = 1 + text.bytes().take(at).filter(|&byte| byte == b'\n').count();
        Some(Location { file: format!("{}.wesl", if module == AUTHOR { &self.name } else { module }), line })
    }

    pub(crate) fn error(&self, module: &str, (at, problem): Problem) -> Error {
        Error::Source { place: self.place(module, at).unwrap_or_default(), problem }
    }
}

/// What is wrong, and the byte at which it starts.
pub(crate) type Problem = (usize, String);

/// The text with its comments blanked out, so that everything else keeps its offset, and its syntax tree.
pub(crate) fn parse(text: &str) -> Result<(String, TranslationUnit), Problem> {
    if text.len() > FILE_BYTES_MAX {
        return Err((0, format!("the file is over the limit of {FILE_BYTES_MAX} bytes")));
    }
    let code = without_comments(&text.replacen('\u{feff}', "   ", 1))?;
    check_depth(&code)?;
    let unit = code.parse::<TranslationUnit>().map_err(|it| (it.span.range().start, it.error.to_string()))?;
    Ok((code, unit))
}

pub(crate) fn blanked(text: &str) -> String {
    text.bytes().map(|byte| if byte == b'\n' { '\n' } else { ' ' }).collect()
}

fn without_comments(text: &str) -> Result<String, Problem> {
    let mut code = String::with_capacity(text.len());
    while let Some(start) = text[code.len()..].find('/').map(|offset| code.len() + offset) {
        code.push_str(&text[code.len()..start]);
        let rest = &text[start..];
        match rest.as_bytes().get(1) {
            Some(b'/') => code.push_str(&blanked(&rest[..rest.find(['\n', '\r']).unwrap_or(rest.len())])),
            Some(b'*') => {
                let length =
                    block_comment_length(rest).ok_or((start, "this comment never ends".to_owned()))?;
                code.push_str(&blanked(&rest[..length]));
            }
            _ => code.push('/'),
        }
    }
    code.push_str(&text[code.len()..]);
    Ok(code)
}

/// Block comments nest.
fn block_comment_length(text: &str) -> Option<usize> {
    let (mut length, mut depth) = (2, 1);
    while depth > 0 {
        (length, depth) = match text.as_bytes().get(length..length + 2)? {
            b"/*" => (length + 2, depth + 1),
            b"*/" => (length + 2, depth - 1),
            _ => (length + 1, depth),
        };
    }
    Some(length)
}

fn check_depth(code: &str) -> Result<(), Problem> {
    // For each open bracket, the links of the chain that is growing inside it.
    let (mut chains, mut angles) = (vec![0], 0);
    for (at, byte) in code.bytes().enumerate() {
        let top = chains.len() - 1;
        match byte {
            b'(' | b'[' | b'{' => {
                chains[top] += usize::from(byte == b'[');
                chains.push(0);
            }
            b')' | b']' | b'}' if top > 0 => {
                chains.pop();
                if byte == b'}' {
                    let goes_on = code[at + 1..].trim_start().starts_with("else");
                    chains[top - 1] = if goes_on { chains[top - 1] + 1 } else { 0 };
                }
            }
            b';' => (chains[top], angles) = (0, 0),
            b',' => chains[top] = 0,
            b'<' => angles += 1,
            _ => chains[top] += usize::from(b"+-*/%&|^!~.>".contains(&byte)),
        }
        if chains.len() > NESTING_MAX + 1 {
            return Err((at, format!("brackets nest deeper than the limit of {NESTING_MAX}")));
        }
        if chains.iter().sum::<usize>().max(angles) > CHAIN_MAX {
            return Err((
                at,
                format!("one chain has more than the limit of {CHAIN_MAX} operators or branches"),
            ));
        }
    }
    Ok(())
}

/// Every module that `text` may mean. A path may end in a module or in an item, so each of its starts counts.
fn imports(module: &str, text: &str) -> BTreeSet<String> {
    fn leaves(path: &ModulePath, content: &ImportContent) -> Vec<ModulePath> {
        match content {
            ImportContent::Item(item) => vec![path.clone().join([item.ident.name().clone()])],
            ImportContent::Collection(inner) => {
                inner.iter().flat_map(|it| leaves(&path.clone().join(it.path.clone()), &it.content)).collect()
            }
        }
    }
    let Ok((code, unit)) = parse(text) else { return BTreeSet::new() };
    let stated = unit.imports.iter().filter_map(|it| Some(leaves(it.path.as_ref()?, &it.content))).flatten();
    let words = code.split(|letter: char| !letter.is_alphanumeric() && !"_:".contains(letter));
    let inline = words.filter(|word| word.contains("::")).filter_map(|word| word.parse::<ModulePath>().ok());
    let own = stated.chain(inline).filter(|path| !matches!(path.origin, PathOrigin::Package(_)));
    let starts = own.flat_map(|path| {
        let components = module_path(module).join_path(&path).components;
        (1..=components.len()).map(move |length| components[..length].join("/"))
    });
    let is_file_name = |path: &String| path.split('/').all(|part| !part.is_empty() && !part.contains(':'));
    starts.filter(|path| is_file_name(path) && !is_engine_module(path)).collect()
}
