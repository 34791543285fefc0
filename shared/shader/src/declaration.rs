//! Reads what a surface shader declares: its properties, textures and keywords.

use std::collections::BTreeSet;
use std::ops::Range;

use wesl::syntax::{
    Attribute, AttributeNode, Expression, GlobalDeclaration, LiteralExpression, StructMemberNode,
    TranslationUnit, UnaryOperator,
};

use crate::material::{ALPHA_BLEND, ALPHA_MASK};
use crate::{Error, Result, link};

/// With the shadow map and the light lists, within the 16 textures that every target promises.
const TEXTURES_MAX: usize = 8;
const PROPERTIES_MAX: usize = 64;
const SOURCE_BYTES_MAX: usize = 256 * 1024;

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
    pub displaces: bool,
    pub reads_uvs: bool,
    pub reads_tangents: bool,
    /// The source with the declarations that are not WESL blanked out, so that lines keep their numbers.
    pub code: String,
}

/// A problem and the byte at which it starts.
type Problem = (usize, String);

impl Declaration {
    pub fn parse(shader: &str, source: &str) -> Result<Self> {
        let source = source.strip_prefix('\u{feff}').unwrap_or(source);
        Self::read(source).map_err(|(at, problem)| Error::Declaration {
            shader: shader.to_owned(),
            line: 1 + source.bytes().take(at).filter(|&byte| byte == b'\n').count(),
            problem,
        })
    }

    fn read(source: &str) -> std::result::Result<Self, Problem> {
        if source.len() > SOURCE_BYTES_MAX {
            return Err((0, format!("the source is over the limit of {SOURCE_BYTES_MAX} bytes")));
        }
        let unit = source
            .parse::<TranslationUnit>()
            .map_err(|error| (error.span.range().start, error.to_string()))?;
        let mut this = Self { code: source.to_owned(), ..Self::default() };
        let mut has_surface = false;
        for node in &unit.global_declarations {
            match node.node() {
                GlobalDeclaration::Struct(block) if *block.ident.name() == "Properties" => {
                    block.members.iter().try_for_each(|member| this.add_property(member))?;
                }
                GlobalDeclaration::Struct(block) if *block.ident.name() == "Textures" => {
                    block.members.iter().try_for_each(|member| this.add_texture(member))?;
                    this.blank(node.span().range());
                }
                GlobalDeclaration::Function(function) if *function.ident.name() == "surface" => {
                    has_surface = true;
                    for attribute in &function.attributes {
                        if matches!(attribute.node(), Attribute::Custom(custom) if custom.name == "unlit") {
                            this.unlit = true;
                            this.blank(attribute.span().range());
                        }
                    }
                }
                GlobalDeclaration::Function(function) if *function.ident.name() == "displace" => {
                    this.displaces = true;
                }
                _ => {}
            }
        }
        if this.properties.is_empty() || !has_surface {
            return Err((0, "a surface shader needs `struct Properties` and `fn surface`".into()));
        }
        // Printing the tree drops comments, so a word in one changes nothing.
        let printed = unit.to_string();
        this.reads_uvs = words(&printed).any(|word| word == "uv0" || word == "uv1");
        this.reads_tangents = words(&printed).any(|word| word == "tangent");
        this.keywords = condition_flags(&printed);
        for automatic in [ALPHA_MASK, ALPHA_BLEND].into_iter().chain(link::ENGINE_FLAGS) {
            this.keywords.remove(automatic);
        }
        for texture in &this.textures {
            this.keywords.remove(&texture.keyword());
        }
        Ok(this)
    }

    fn add_property(&mut self, member: &StructMemberNode) -> std::result::Result<(), Problem> {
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
                         @color and @hidden: the material block is the same in every variant"
                    )));
                }
            }
            self.blank(attribute.span().range());
        }
        self.properties.push(property);
        Ok(())
    }

    fn add_texture(&mut self, member: &StructMemberNode) -> std::result::Result<(), Problem> {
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
        let spaces: String =
            self.code[range.clone()].bytes().map(|byte| if byte == b'\n' { '\n' } else { ' ' }).collect();
        self.code.replace_range(range, &spaces);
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
