//! Reads what a surface shader declares: its properties, textures and keywords.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use wesl::syntax::{
    AddressSpace, Attribute, AttributeNode, DeclarationKind, Expression, Function, GlobalDeclaration,
    GlobalDeclarationNode, LiteralExpression, StructMemberNode, UnaryOperator,
};

use crate::material::{ALPHA_BLEND, ALPHA_MASK};
use crate::source::{self, MODULES_MAX, Problem, blanked};
use crate::{Error, Result, ShaderSource, link, source_map};

/// With the shadow map and the light lists, within the 16 textures that every target promises.
const TEXTURES_MAX: usize = 9;
const PROPERTIES_MAX: usize = 64;
const KEYWORDS_MAX: usize = 64;
/// The compilers recurse from each declaration to those that it uses.
const DECLARATIONS_MAX: usize = 256;
const NAME_BYTES_MAX: usize = 64;

#[derive(Clone, Debug, PartialEq)]
pub struct Property {
    pub name: String,
    /// One to four numbers: as many as the property has.
    pub default: Vec<f32>,
    pub range: Option<(f32, f32)>,
    pub color: bool,
    pub hidden: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TextureKind {
    /// Stored as sRGB; white where the material has none.
    Color,
    /// Linear; white where the material has none.
    Data,
    /// A tangent-space normal map; flat where the material has none.
    Normal,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Texture {
    pub name: String,
    pub kind: TextureKind,
}

impl Texture {
    /// The keyword that is set when a material has this texture.
    pub fn keyword(&self) -> String {
        self.name.to_uppercase()
    }
}

#[derive(Debug, Default)]
pub(crate) struct Declaration {
    pub properties: Vec<Property>,
    pub textures: Vec<Texture>,
    pub keywords: BTreeSet<String>,
    pub unlit: bool,
    /// How far `displace` may move a vertex, if there is such a function.
    pub reach: Option<f32>,
    pub reads_uvs: bool,
    pub reads_tangents: bool,
    /// Each module with all that is not WESL code blanked out, so that the rest keeps its offset.
    pub code: BTreeMap<String, String>,
    /// Where `fn surface` starts.
    pub surface: Option<usize>,
}

impl Declaration {
    pub fn parse(source: &ShaderSource) -> Result<Self> {
        let whole = |problem: String| source.error(link::AUTHOR, (0, problem));
        if source.modules.len() > MODULES_MAX {
            return Err(whole(format!("it imports more than the limit of {MODULES_MAX} modules")));
        }
        let (mut this, mut declarations) = (Self::default(), 0);
        for (module, text) in source.files() {
            let (code, unit) = source::parse(text).map_err(|problem| source.error(module, problem))?;
            this.reads_uvs |= words(&code).any(|word| word == "uv0" || word == "uv1");
            this.reads_tangents |= words(&code).any(|word| word == "tangent");
            this.keywords.extend(condition_flags(&unit.to_string()));
            this.code.insert(module.to_owned(), code);
            declarations += unit.global_declarations.len();
            for node in &unit.global_declarations {
                if let Some((at, problem)) = batch_breaker(node) {
                    let place = source.place(module, at).unwrap_or_default();
                    return Err(Error::Unbatchable { place, problem });
                }
                if module == link::AUTHOR {
                    this.add(node).map_err(|problem| source.error(module, problem))?;
                }
            }
        }
        let textures = this.textures.iter().map(Texture::keyword);
        for automatic in
            textures.chain([ALPHA_MASK, ALPHA_BLEND].into_iter().chain(link::ENGINE_FLAGS).map(Into::into))
        {
            this.keywords.remove(&automatic);
        }
        this.check(declarations).map_err(whole)?;
        Ok(this)
    }

    fn check(&self, declarations: usize) -> Result<(), String> {
        if self.properties.is_empty() || self.surface.is_none() {
            return Err("a surface shader needs `struct Properties` and `fn surface`".into());
        }
        if declarations > DECLARATIONS_MAX || self.keywords.len() > KEYWORDS_MAX {
            return Err(format!(
                "it is over the limit of {DECLARATIONS_MAX} declarations or {KEYWORDS_MAX} keywords"
            ));
        }
        let names = self.properties.iter().map(|it| &it.name).chain(self.textures.iter().map(|it| &it.name));
        let mut seen = BTreeSet::new();
        match names.chain(&self.keywords).find(|name| !seen.insert(*name) || name.len() > NAME_BYTES_MAX) {
            Some(name) => {
                Err(format!("the name {name} is declared twice, or is over {NAME_BYTES_MAX} bytes"))
            }
            None => Ok(()),
        }
    }

    fn add(&mut self, node: &GlobalDeclarationNode) -> Result<(), Problem> {
        let start = node.span().range().start;
        match (node.node(), source_map::name(node).as_deref()) {
            (GlobalDeclaration::Struct(block), Some("Properties")) => {
                block.members.iter().try_for_each(|member| self.add_property(member))?;
            }
            (GlobalDeclaration::Struct(block), Some("Textures")) => {
                block.members.iter().try_for_each(|member| self.add_texture(member))?;
                self.blank(node.span().range());
            }
            (GlobalDeclaration::Function(function), Some("surface")) => {
                self.surface = Some(start);
                self.unlit |= self.take_annotation(function, "unlit").is_some();
            }
            (GlobalDeclaration::Function(function), Some("displace")) => {
                let Some(&[reach @ 0.0..=1e6]) = self.take_annotation(function, "reach").as_deref() else {
                    let problem =
                        "`fn displace` needs `@reach(DISTANCE)`, the furthest that it moves a vertex";
                    return Err((start, problem.into()));
                };
                self.reach = Some(self.reach.map_or(reach, |other| other.max(reach)));
            }
            _ => {}
        }
        Ok(())
    }

    /// The numbers of the function's attribute of this name, which WESL must not see.
    fn take_annotation(&mut self, function: &Function, wanted: &str) -> Option<Vec<f32>> {
        let mut annotations = function.attributes.iter().filter_map(|it| Some((it.span(), annotation(it)?)));
        let (span, (_, numbers)) = annotations.find(|(_, (name, _))| *name == wanted)?;
        self.blank(span.range());
        Some(numbers)
    }

    fn add_property(&mut self, member: &StructMemberNode) -> Result<(), Problem> {
        let name = member.ident.name().clone();
        let problem = |text: &str| (member.span().range().start, format!("property {name} {text}"));
        let width = match member.ty.to_string().as_str() {
            "f32" => 1,
            "vec2f" | "vec2<f32>" => 2,
            "vec3f" | "vec3<f32>" => 3,
            "vec4f" | "vec4<f32>" => 4,
            _ => return Err(problem("must be f32, vec2f, vec3f or vec4f")),
        };
        if self.properties.len() == PROPERTIES_MAX {
            return Err(problem(&format!("is over the limit of {PROPERTIES_MAX}")));
        }
        let mut property = Property {
            name: name.clone(),
            default: vec![0.0; width],
            range: None,
            color: false,
            hidden: false,
        };
        for attribute in &member.attributes {
            match annotation(attribute).as_ref().map(|(name, numbers)| (*name, numbers.as_slice())) {
                Some(("initial", numbers)) if numbers.len() == width => property.default = numbers.to_vec(),
                Some(("range", &[low, high])) if low <= high => property.range = Some((low, high)),
                Some(("color", [])) => property.color = true,
                Some(("hidden", [])) => property.hidden = true,
                _ => {
                    return Err(problem(&format!(
                        "has `{attribute}`, but takes only @initial with {width} numbers, @range(low, high), \
                         @color and @hidden"
                    )));
                }
            }
            self.blank(attribute.span().range());
        }
        if let Some((low, high)) = property.range
            && !property.default.iter().all(|number| (low..=high).contains(number))
        {
            return Err(problem(&format!("needs an @initial from {low} to {high}")));
        }
        self.properties.push(property);
        Ok(())
    }

    fn add_texture(&mut self, member: &StructMemberNode) -> Result<(), Problem> {
        let name = member.ident.name().clone();
        let problem = |text: &str| (member.span().range().start, format!("texture {name} {text}"));
        let kind = match member.ty.to_string().as_str() {
            "Color" => TextureKind::Color,
            "Data" => TextureKind::Data,
            "Normal" => TextureKind::Normal,
            _ => return Err(problem("must be Color, Data or Normal")),
        };
        if self.textures.len() == TEXTURES_MAX {
            return Err(problem(&format!("is over the limit of {TEXTURES_MAX}")));
        }
        let texture = Texture { name: name.clone(), kind };
        let keyword = texture.keyword();
        let mut taken = [ALPHA_MASK, ALPHA_BLEND].into_iter().chain(link::ENGINE_FLAGS);
        if taken.any(|flag| flag == keyword) || self.textures.iter().any(|other| other.keyword() == keyword) {
            return Err(problem(&format!("needs the keyword {keyword}, which is taken")));
        }
        self.textures.push(texture);
        Ok(())
    }

    fn blank(&mut self, range: Range<usize>) {
        if let Some(code) = self.code.get_mut(link::AUTHOR) {
            code.replace_range(range.clone(), &blanked(&code[range]));
        }
    }
}

/// What would keep materials from sharing one pipeline and one buffer of blocks.
fn batch_breaker(node: &GlobalDeclarationNode) -> Option<Problem> {
    let (name, start) = (source_map::name(node)?, node.span().range().start);
    let condition = |attributes: &[AttributeNode]| {
        let is_condition = |it: &&AttributeNode| {
            matches!(it.node(), Attribute::If(_) | Attribute::Elif(_) | Attribute::Else)
        };
        attributes.iter().find(is_condition).map(|it| (it.span().range().start, it.to_string()))
    };
    match node.node() {
        GlobalDeclaration::Declaration(global) => match global.kind {
            DeclarationKind::Const | DeclarationKind::Var(Some((AddressSpace::Private, _))) => None,
            _ => Some((
                start,
                format!("`{name}` is outside the material block: declare it in Properties or Textures"),
            )),
        },
        GlobalDeclaration::Struct(block) if name == "Properties" || name == "Textures" => {
            let members = || block.members.iter().find_map(|member| condition(&member.attributes));
            let (at, condition) = condition(&block.attributes).or_else(members)?;
            Some((
                at,
                format!(
                    "`{condition}` makes the material block vary: it must be the same in every variant and pass"
                ),
            ))
        }
        _ => None,
    }
}

/// The name and the numbers of an attribute that WESL does not know.
fn annotation(attribute: &AttributeNode) -> Option<(&str, Vec<f32>)> {
    let Attribute::Custom(custom) = attribute.node() else { return None };
    let numbers =
        custom.arguments.iter().flatten().map(|argument| number(argument)).collect::<Option<_>>()?;
    Some((&custom.name, numbers))
}

fn number(expression: &Expression) -> Option<f32> {
    let value = match expression {
        Expression::Literal(LiteralExpression::AbstractInt(value)) => *value as f32,
        Expression::Literal(LiteralExpression::AbstractFloat(value)) => *value as f32,
        Expression::Literal(LiteralExpression::F32(value)) => *value,
        Expression::Unary(unary) if unary.operator == UnaryOperator::Negation => -number(&unary.operand)?,
        _ => return None,
    };
    value.is_finite().then_some(value)
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|character: char| !character.is_alphanumeric() && character != '_')
        .filter(|word| !word.is_empty())
}

/// The names inside every `@if(...)` and `@elif(...)`.
fn condition_flags(printed: &str) -> BTreeSet<String> {
    let starts = ["@if", "@elif"].into_iter().flat_map(|marker| printed.split(marker).skip(1));
    let conditions = starts.map(|rest| {
        let mut depth = 0;
        let end = rest.find(|character| {
            depth += i32::from(character == '(') - i32::from(character == ')');
            depth == 0
        });
        &rest[..end.unwrap_or(rest.len())]
    });
    conditions.flat_map(words).filter(|&word| word != "true" && word != "false").map(str::to_owned).collect()
}
