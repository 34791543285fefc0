//! Traces an error in the linked WGSL back to the line that its author wrote.

use wesl::syntax::{CompoundStatement, GlobalDeclaration, GlobalDeclarationNode, Statement, TranslationUnit};
use wesl::{Diagnostic, EscapeMangler, Mangler, ResolveError};

use crate::{Location, ShaderSource};

/// Linking keeps the span that each declaration and statement had in its own file.
pub(crate) struct SourceMap {
    pub syntax: TranslationUnit,
    pub wgsl: String,
}

impl SourceMap {
    /// The author's line for the first of these bytes of the WGSL that is in one of their statements, or else
    /// in one of their declarations.
    pub fn place(&self, source: &ShaderSource, bytes: impl Iterator<Item = usize>) -> Option<Location> {
        // Parsing the WGSL gives the same tree with that text's spans, so the two are walked side by side.
        let printed: TranslationUnit = self.wgsl.parse().ok()?;
        let trace = |at: usize| {
            let mut pairs = declarations(&printed).zip(declarations(&self.syntax));
            let (printed, written) = pairs.find(|(printed, _)| printed.span().range().contains(&at))?;
            let (module, _) = EscapeMangler.unmangle(&name(written)?)?;
            let mut spans = std::iter::zip(statement_spans(printed), statement_spans(written));
            let innermost = spans.rfind(|(printed, _)| printed.contains(&at));
            let start = innermost.as_ref().map_or(written.span().range().start, |(_, written)| written.start);
            Some((innermost.is_none(), source.place(&module.components.join("/"), start)?))
        };
        bytes.filter_map(trace).min_by_key(|(is_vague, _)| *is_vague).map(|(_, place)| place)
    }

    /// `message` with the names that the author gave.
    pub fn unmangled(&self, message: &str) -> String {
        let mut names: Vec<String> = declarations(&self.syntax).filter_map(name).collect();
        names.sort_by_key(|name| std::cmp::Reverse(name.len()));
        let plain = names.iter().filter_map(|name| Some((name, EscapeMangler.unmangle(name)?.1)));
        plain.fold(message.to_owned(), |message, (mangled, item)| message.replace(mangled, &item))
    }
}

fn declarations(unit: &TranslationUnit) -> impl Iterator<Item = &GlobalDeclarationNode> {
    unit.global_declarations.iter().filter(|node| !matches!(node.node(), GlobalDeclaration::Void))
}

pub(crate) fn name(declaration: &GlobalDeclarationNode) -> Option<String> {
    let ident = match declaration.node() {
        GlobalDeclaration::Declaration(it) => &it.ident,
        GlobalDeclaration::TypeAlias(it) => &it.ident,
        GlobalDeclaration::Struct(it) => &it.ident,
        GlobalDeclaration::Function(it) => &it.ident,
        _ => return None,
    };
    Some(ident.name().clone())
}

/// Each statement of a function, followed by those inside it.
fn statement_spans(declaration: &GlobalDeclarationNode) -> Vec<std::ops::Range<usize>> {
    fn collect(block: &CompoundStatement, spans: &mut Vec<std::ops::Range<usize>>) {
        for statement in block.statements.iter().filter(|it| !matches!(it.node(), Statement::Void)) {
            spans.push(statement.span().range());
            let blocks: Vec<&CompoundStatement> = match statement.node() {
                Statement::Compound(block) => vec![block],
                Statement::For(it) => vec![&it.body],
                Statement::While(it) => vec![&it.body],
                Statement::Loop(it) => {
                    [&it.body].into_iter().chain(it.continuing.iter().map(|it| &it.body)).collect()
                }
                Statement::Switch(it) => it.clauses.iter().map(|clause| &clause.body).collect(),
                Statement::If(it) => {
                    let others = it.else_if_clauses.iter().map(|clause| &clause.body);
                    let last = it.else_clause.iter().map(|it| &it.body);
                    [&it.if_clause.body].into_iter().chain(others).chain(last).collect()
                }
                _ => Vec::new(),
            };
            for block in blocks {
                collect(block, spans);
            }
        }
    }
    let mut spans = Vec::new();
    if let GlobalDeclaration::Function(function) = declaration.node() {
        collect(&function.body, &mut spans);
    }
    spans
}

/// The place and the words of an error from linking. One about an import has no span, so it is placed where
/// the missing name first appears.
pub(crate) fn explain_linking(source: &ShaderSource, error: wesl::Error) -> (Option<Location>, String) {
    let Diagnostic { error, detail } = Diagnostic::from(error);
    let (missing, problem) = match *error {
        wesl::Error::ResolveError(ResolveError::ModuleNotFound(path, _)) => {
            let problem = format!("there is no module {}.wesl", path.components.join("/"));
            (path.components.last().cloned(), problem)
        }
        wesl::Error::ImportError(wesl::ImportError::MissingDecl(path, item)) => {
            (Some(item.clone()), format!("{}.wesl does not declare `{item}`", path.components.join("/")))
        }
        other => (None, other.to_string()),
    };
    let spanned = detail.module_path.zip(detail.span);
    let spanned =
        spanned.and_then(|(path, span)| source.place(&path.components.join("/"), span.range().start));
    let mention = |name: String| {
        let offset = |text: &str| text.find(&format!("::{name}")).or_else(|| text.find(&name));
        source.files().find_map(|(module, text)| source.place(module, offset(text)?))
    };
    (missing.and_then(mention).or(spanned), problem)
}
